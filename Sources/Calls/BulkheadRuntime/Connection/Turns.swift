internal import BulkheadSystem

/// When to write. One thread writes at a time, and it sends all that is queued.
///
/// Whoever queues a frame writes it at once, unless a flush has been promised and less than a full write is waiting.
/// Three things can promise a flush: a leader that has more handlers to run, a stream's producer, and a follow-up.
struct WriteRule {
    enum Writer {
        case nobody
        case thread
        /// The socket is full, and the event loop says when it has room.
        case waitingForRoom
        /// The user has as many descriptors in flight as the kernel allows, and nothing says when that ends.
        case waitingToRetry
    }

    /// With this much waiting, little is gained by waiting for more, and the peer could already be at work.
    static let fullWriteBytes: Int = 32 << 10
    static let fullWriteCalls: Int = 32

    var writer: Writer = .nobody
    private var isFlushPromised: Bool = false
    private var waitingCalls: Int = 0

    mutating func callWasQueued() { waitingCalls &+= 1 }

    /// Someone will call `flush` within about a millisecond.
    mutating func promiseFlush() { isFlushPromised = true }

    /// Returns whether this thread is now the writer. `promise` asks the event loop to flush later, and says if it will.
    @inline(__always)
    mutating func framesWereQueued(waitingBytes: Int, promise: () -> Bool) -> Bool {
        guard writer == .nobody else { return false }
        if waitingBytes < Self.fullWriteBytes, waitingCalls < Self.fullWriteCalls {
            isFlushPromised = isFlushPromised || promise()
            if isFlushPromised { return false }
        }
        return begin()
    }

    /// Returns whether this thread is now the writer. With `retrying`, it also tries a socket that has refused more.
    mutating func flush(hasFrames: Bool, retrying: Bool = false) -> Bool {
        isFlushPromised = false
        return hasFrames && (writer == .nobody || retrying && writer != .thread) && begin()
    }

    private mutating func begin() -> Bool {
        writer = .thread
        waitingCalls = 0
        return true
    }
}

/// Who reads. One thread reads at a time, and it delivers all that has come, whomever it is for.
///
/// The input is the event loop's, unless it is on loan. A caller borrows it to wait a moment for its own reply, which
/// spares waking two threads. When a read answers one of several calls, the input is lent to a *follow-up*: a task that
/// is queued behind the answered callers, sends their next calls together, and then reads for all of them. A loan that
/// nobody has used for `loanTime` ends.
struct ReadRule {
    /// How a borrower may wait for input: by polling, then by sleeping on the socket.
    struct Patience {
        var polls: Bool
        var sleeps: Bool
    }

    /// What a borrower's waiting came to. Nil stands for a way that was not tried.
    struct Luck {
        var polling: Bool?
        var sleeping: Bool?
    }

    private enum Reader {
        case nobody
        case loop
        case borrower
    }

    private enum FollowUp {
        case none
        case queued
        /// It has been queued for longer than `loanTime`, so the input is the loop's again.
        case late
    }

    /// In nanoseconds.
    static let loanTime: Int64 = 1_000_000

    private let allowsFollowUps: Bool
    private var polling: SpinPolicy
    private var sleeping: SpinPolicy = SpinPolicy(isEnabled: true)
    private var reader: Reader = .nobody
    private var followUp: FollowUp = .none
    /// Whether the input stays on loan between calls, for a caller that makes one after another.
    private var isKeptForCaller: Bool = false
    private var lastLoan: Instant = Instant(nanoseconds: 0)
    private var isLoanInUse: Bool = false
    /// Whether the loop has been told to ignore the socket until the loan ends. That takes two system calls, so it is
    /// done only if input would otherwise wake the loop.
    private var isLoopMuted: Bool = false
    /// While this is set, nobody reads.
    var isPaused: Bool = false
    /// A peer that makes calls of its own can send at any time, so the input isn't kept for a caller.
    var peerMakesCalls: Bool = false

    init(allowsFollowUps: Bool, mayPoll: Bool, skippingPolls skips: Int = 0) {
        self.allowsFollowUps = allowsFollowUps
        polling = .polling(isEnabled: mayPoll, skipping: skips)
    }

    var isLoopWatching: Bool { !isPaused && !isLoopMuted }
    var mayRequestFollowUp: Bool { allowsFollowUps && followUp == .none }
    /// While this is true, `checkLoan` must be called once in each `loanTime`.
    var needsLoanCheck: Bool { followUp == .queued || isKeptForCaller }

    /// For the loop. Returns whether it is now the reader. It is `woken` if the socket says that there is input.
    mutating func beginOnLoop(woken: Bool) -> Bool {
        // Even while reading is paused, a mailbox that is open must be emptied and closed.
        guard reader == .nobody, !(woken && (isPaused || followUp == .queued)) else {
            if woken, reader == .borrower || followUp == .queued { isLoopMuted = true }
            return false
        }
        reader = .loop
        return true
    }

    /// For a caller whose call has just been queued. Unless this returns nil, the caller is now the reader.
    mutating func callWasQueued(isAlone: Bool, isSmall: Bool) -> Patience? {
        guard followUp != .queued else { return nil }
        return borrow(if: isSmall && (isAlone || allowsFollowUps && followUp == .none))
    }

    /// For the follow-up, when it runs. Unless this returns nil, it is now the reader.
    mutating func followUpBegan(awaitsReplies: Bool) -> Patience? {
        followUp = .none
        return borrow(if: awaitsReplies)
    }

    /// For a borrower whose input will come by the socket.
    mutating func muteLoop() { isLoopMuted = true }

    /// Ends the reader's turn. It `isQuiet` if the turn answered one call, and nothing else is expected.
    mutating func finish(luck: Luck, isQuiet: Bool, now: Instant) {
        if let hit = luck.polling { polling.record(hit: hit) }
        if let hit = luck.sleeping { sleeping.record(hit: hit) }
        isKeptForCaller =
            reader == .borrower && isLoopMuted && isQuiet && !peerMakesCalls
            && now < lastLoan.adding(nanoseconds: Self.loanTime)
        if reader == .borrower { lastLoan = now }
        reader = .nobody
        unmuteUnlessLent()
    }

    /// Returns whether a follow-up is now to be queued.
    mutating func requestFollowUp() -> Bool {
        guard mayRequestFollowUp else { return false }
        followUp = .queued
        isLoanInUse = true
        return true
    }

    /// Ends a loan that has not been used since the last check.
    mutating func checkLoan() {
        guard !exchange(&isLoanInUse, with: false) else { return }
        if followUp == .queued { followUp = .late }
        isKeptForCaller = false
        unmuteUnlessLent()
    }

    private mutating func borrow(if isWanted: Bool) -> Patience? {
        isKeptForCaller = false
        if isWanted, reader == .nobody, !isPaused {
            let patience = Patience(polls: polling.shouldSpin(), sleeps: sleeping.shouldSpin())
            if patience.polls || patience.sleeps {
                reader = .borrower
                isLoanInUse = true
                return patience
            }
        }
        unmuteUnlessLent()
        return nil
    }

    private mutating func unmuteUnlessLent() {
        if reader != .borrower, !needsLoanCheck { isLoopMuted = false }
    }
}
