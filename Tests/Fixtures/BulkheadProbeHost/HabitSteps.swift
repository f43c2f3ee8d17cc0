import Bulkhead
import BulkheadProbeAPI
import Foundation

/// What hosts do to their own process and files, behind Bulkhead's back.
extension Host {
    static func runHabit(_ step: Substring, _ argument: String, probe: any Probe) async throws {
        switch step {
        case "shell":
            var process = pid_t()
            let words: [String] = ["sh", "-c", argument]
            posix_spawn(&process, "/bin/sh", nil, nil, words.map { strdup($0) } + [nil], environ)
            waitpid(process, nil, 0)
        case "await-read":
            for _ in 0..<2000 {
                if try await probe.attempt(.read(argument)) == 0 { return say("readable") }
                try await Task.sleep(for: .milliseconds(5))
            }
            say("unreadable")
        case "fork-and-exit":
            let child = fork()
            if child == 0 { exit(0) }
            waitpid(child, nil, 0)
        case "fork-and-stay":
            // It lasts until its input ends.
            var byte: UInt8 = 0
            if fork() == 0 { _exit(Int32(read(STDIN_FILENO, &byte, 1))) }
        case "call-without-standard-streams": try await callWithoutStandardStreams(probe)
        default: fatalError("unknown step \(step)")
        }
    }

    /// Swift hides the function, for the good reason that a child can run very little Swift.
    private static func fork() -> pid_t {
        unsafeBitCast(dlsym(nil, "fork"), to: (@convention(c) () -> pid_t).self)()
    }

    /// Says which of the three were taken meanwhile, and then whether the helper outlasted their reopening.
    private static func callWithoutStandardStreams(_ probe: any Probe) async throws {
        // libdispatch makes descriptors of its own, the last of them a monotonic timer, a moment after its first use.
        func isMonotonicTimer(_ number: Int) -> Bool {
            (try? String(contentsOfFile: "/proc/self/fdinfo/\(number)", encoding: .utf8))?.contains("clockid: 1")
                == true
        }
        repeat {
            try await Task.sleep(for: .milliseconds(5), clock: .suspending)
        } while !(3..<1024).contains(where: isMonotonicTimer)
        let standard: [Int32] = [0, 1, 2]
        let saved = standard.map { fcntl($0, F_DUPFD_CLOEXEC, 3) }
        for number in standard { close(number) }
        let helper = try? await probe.processID()
        var parcel = Parcel()
        parcel.files = ["": [try? SharedFile.pipe().reading, try? SharedFile(reading: "/dev/null")]]
        let returned = try? await WorkClient().echo(parcel)
        // Any thread that opens a file has one of the three until it has moved that, so only a lasting use counts.
        var taken = standard
        for _ in 0..<5000 where !taken.isEmpty {
            taken.removeAll { number in
                let copy = fcntl(saved[Int(number)], F_DUPFD, number)
                if copy != number { close(copy) }
                return copy == number
            }
            usleep(1000)
        }
        for number in taken { dup2(saved[Int(number)], number) }
        say("\(taken) \(returned != nil)")
        say("\(try await probe.processID() == helper)")
        extendLifetime((parcel, returned))
    }
}
