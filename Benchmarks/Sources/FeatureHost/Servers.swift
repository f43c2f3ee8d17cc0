import Dispatch
import EchoAPI
import FoundationEssentials
import Glibc
import Measuring

/// A thread at the other end of a bare socket, until this is released.
final class BareServer {
    let socket: Int32

    init(serve: @escaping @Sendable (Int32) -> Void) throws {
        var ends: [Int32] = [-1, -1]
        guard socketpair(AF_UNIX, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0, &ends) == 0 else {
            throw WrongValue()
        }
        socket = ends[0]
        DispatchQueue(label: "server").async { [other = ends[1]] in
            serve(other)
            close(other)
        }
    }

    deinit { close(socket) }
}

/// Answers every request on a port of the loopback with the same body, until this is released.
final class WebServer {
    let url: String
    private let listener: Int32 = socket(AF_INET, Int32(SOCK_STREAM.rawValue | SOCK_CLOEXEC.rawValue), 0)

    init(body: Data) throws {
        var address = sockaddr_in()
        (address.sin_family, address.sin_addr.s_addr) = (sa_family_t(AF_INET), INADDR_LOOPBACK.bigEndian)
        let isBound = withUnsafeMutableBytes(of: &address) { [listener] bytes in
            var (start, length) = (bytes.baseAddress!.assumingMemoryBound(to: sockaddr.self), socklen_t(bytes.count))
            return bind(listener, start, length) == 0 && getsockname(listener, start, &length) == 0
        }
        guard isBound, listen(listener, 16) == 0 else { throw WrongValue() }
        url = "http://127.0.0.1:\(address.sin_port.bigEndian)/"
        let response = Data("HTTP/1.1 200 OK\r\nContent-Length: \(body.count)\r\n\r\n".utf8) + body
        DispatchQueue(label: "server").async { [listener] in
            while case let client = accept(listener, nil, nil), client >= 0 {
                _ = receive(from: client, until: 0x0A)
                send(response, to: client)
                close(client)
            }
            close(listener)
        }
    }

    deinit { shutdown(listener, Int32(SHUT_RDWR)) }
}
