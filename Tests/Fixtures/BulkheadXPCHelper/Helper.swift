import BulkheadProbeAPI
import BulkheadProbeKit
import ExtensionFoundation
import Foundation
import Synchronization
import XPC

private let nextSession = Mutex<Order?>(nil)
private let endedSessions = Mutex<[String]>([])

@main
struct Helper: AppExtension {
    @AppExtensionPoint.Bind
    var point: AppExtensionPoint {
        #if os(Linux)
        AppExtensionPoint.Identifier(host: "bulkhead", name: "xpc")
        #else
        AppExtensionPoint.Identifier("bulkhead.elsewhere")
        #endif
    }

    var configuration: some AppExtensionConfiguration {
        ConnectionHandler { request in
            switch nextSession.withLock({ $0.take() }) {
            case .rejectNextSession: request.reject(reason: "not today")
            case .serveProbeNext: request.accept { _ in ProbePeerHandler(Implementation()) }
            default: request.accept { OrderHandler(session: $0) }
            }
        }
    }
}

private struct Implementation: ProbeImplementation {}

private final class OrderHandler: XPCPeerHandler {
    let session: XPCSession
    let notes = Mutex<[Int]>([])
    let held = Mutex<[XPCReceivedMessage]>([])

    init(session: XPCSession) { self.session = session }

    func handleIncomingRequest(_ message: XPCReceivedMessage) -> (any Encodable)? {
        guard let order = try? message.decode(as: Order.self) else { return "not an order" }
        switch order {
        case .shout(let text):
            return text.uppercased()
        case .note(let number):
            notes.withLock { $0.append(number) }
        case .notes:
            return notes.withLock { $0 }
        case .replyLater(let text):
            return message.handoffReply(to: .global()) { Task { message.reply(text) } }
        case .replyTwice:
            message.reply("first")
            return "second"
        case .ignore:
            break
        case .hold:
            held.withLock { $0.append(message) }
        case .askBack(let text):
            try? session.send(text) { (answer: Result<String, any Error>) in
                message.reply((try? answer.get()) ?? "no answer")
            }
        case .describe:
            return [message.expectsReply, message.isSync]
        case .rejectNextSession, .serveProbeNext:
            nextSession.withLock { $0 = order }
            return true
        case .endedSessions:
            return endedSessions.withLock { $0 }
        case .processID:
            return getpid()
        case .quit:
            exit(3)
        }
        return nil
    }

    func handleCancellation(error: XPCRichError) { endedSessions.withLock { $0.append(error.debugDescription) } }
}
