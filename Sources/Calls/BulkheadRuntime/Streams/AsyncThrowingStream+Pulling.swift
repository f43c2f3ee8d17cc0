internal import BulkheadSystem

extension AsyncThrowingStream where Failure == any Error {
    /// Like `init(unfolding:)`, except that a read in a cancelled task throws, as does every read after it.
    ///
    /// No public initializer gives both that and back-pressure. In a cancelled task, `init(unfolding:)` ends the stream
    /// without an error and without calling its closure. A continuation can throw, but is never told that an element
    /// has been read. So this replaces the closure that the standard library wraps around `produce`, in a stream that
    /// nobody else has seen yet.
    init(pulling produce: @escaping @Sendable () async throws -> Element?) {
        let source = Source(produce)
        let next: @Sendable () async throws -> Element? = { try await source.next() }
        self.init(unfolding: next)
        guard isContextAsExpected else { return }
        withExtendedLifetime(self) {
            // An object starts with its type and its reference counts.
            let fields = unsafeBitCast(self, to: UnsafeMutableRawPointer.self) + 2 * MemoryLayout<Int>.size
            fields.assumingMemoryBound(to: ContextFields<Element, Failure>.self).pointee.produce = next
        }
    }
}

/// The stored properties of the one object that an `AsyncThrowingStream` holds. They are declared just as the standard
/// library declares them, because a declaration decides how its closure is called.
private struct ContextFields<Element, Failure: Error> {
    let storage: AnyObject?
    var produce: () async throws(Failure) -> Element?
}

/// Whether this process's standard library has those properties. If a new toolchain's doesn't, `CutStreamTests` fails.
private let isContextAsExpected: Bool = {
    let stream = AsyncThrowingStream<Int, any Error>(unfolding: { nil })
    let context = Mirror(reflecting: stream).children.first.map { Mirror(reflecting: $0.value) }
    let fields = context.map { Array($0.children) } ?? []
    let isAsExpected =
        MemoryLayout.size(ofValue: stream) == MemoryLayout<AnyObject>.size && context?.displayStyle == .class
        && context?.superclassMirror == nil && fields.map(\.label) == ["storage", "produce"]
        && wordCount(of: fields[0].value) == 1 && type(of: fields[1].value) == (() async throws -> Int?).self
    if !isAsExpected {
        CurrentProcess.warn(
            "With this version of Swift, a loop over a stream may end without an error when its task is cancelled. "
                + "Upgrade Bulkhead.")
    }
    return isAsExpected
}()

private func wordCount(of value: Any) -> Int {
    func size<Value>(of value: Value) -> Int { MemoryLayout<Value>.size }
    return _openExistential(value, do: size) / MemoryLayout<Int>.size
}

/// Lets go of the closure, and so of whatever produces the elements, at the end or at a cancelled read.
private final class Source<Element>: Sendable {
    private enum State {
        case open(@Sendable () async throws -> Element?)
        case finished
        case cancelled
    }

    private let state: Lock<State>

    init(_ produce: @escaping @Sendable () async throws -> Element?) { state = Lock(.open(produce)) }

    nonisolated(nonsending) func next() async throws -> Element? {
        if Task.isCancelled { close(as: .cancelled) }
        switch state.withLock({ $0 }) {
        case .open(let produce):
            let element = try await produce()
            if case .none = element { close(as: .finished) }
            return element
        case .finished:
            return nil
        case .cancelled:
            throw CancellationError()
        }
    }

    private func close(as ending: State) {
        _ = state.withLock { state -> State? in
            guard case .open = state else { return nil }
            return exchange(&state, with: ending)
        }
    }
}
