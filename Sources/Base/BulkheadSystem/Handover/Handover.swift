internal import CBulkheadLinux

/// The descriptors that a helper is started with. They are borrowed.
package struct LaunchInputs {
    package var socket: Int32
    /// Where it asks its host for connections to other points.
    package var broker: Int32?
    /// A sealed memfd with a `ClientDescription`.
    package var clientDescription: Int32?
    /// The text of a `Signers`.
    package var signers: String?
    /// Whether a template is wanted. Under systemd, `socket` then carries the requests for its forks.
    package var isForTemplate: Bool = false

    package init(socket: Int32) { self.socket = socket }
}

/// How a launcher hands a helper its connection.
package enum Handover {
    package static let socket: Int32 = 3
    /// Each of these is open if its variable is set.
    package static let broker: (descriptor: Int32, variable: String) = (4, "BULKHEAD_BROKER")
    package static let clientDescription: (descriptor: Int32, variable: String) = (5, "BULKHEAD_BRIEF")
    /// The variables with the paths that the host has granted at run time all start so.
    package static let chosenPrefix: String = "BULKHEAD_CHOSEN_"
    /// Its `TemporaryDiskLimit`, if it has one.
    package static let temporaryBytesVariable: String = "BULKHEAD_TEMPORARY_BYTES"
    package static let runtimeVariable: String = "BULKHEAD_RUNTIME_FOLDER"
    /// These have systemd's names, whichever the launcher.
    package static let stateVariable: String = "STATE_DIRECTORY"
    package static let credentialsVariable: String = "CREDENTIALS_DIRECTORY"
    /// Says who has signed the helper and its client.
    package static let signersVariable: String = "BULKHEAD_SIGNERS"
    /// Its value when the client passes on others' calls, so that nothing is known of who is calling.
    package static let gatewaySigners: String = "gateway"
    /// The contents of a user unit's credential that was not supplied.
    package static let absentCredential: String = BULKHEAD_NO_CREDENTIAL
    /// Holds the limits of the host's definition, and marks the process as a launched helper.
    package static let limitsVariable: String = "BULKHEAD_LIMITS"
    /// Set if the helper should give up mapping files as code, now that its libraries are loaded.
    package static let noNewCodeVariable: String = "BULKHEAD_NO_NEW_CODE"
    /// The paths of the sockets that it is granted, a line each, in the order in which its gate has them.
    package static let socketsVariable: String = "BULKHEAD_SOCKETS"
    /// The lower of its limits on threads and on processes, if it has either.
    package static let threadsVariable: String = "BULKHEAD_THREADS"
    /// Setting this to 0 in a host turns polling off, there and in its helpers.
    package static let pollVariable: String = "BULKHEAD_POLL"
    /// Set for a shared service, whose socket then brings it hosts' sockets: how long it may be idle, in milliseconds.
    package static let idleVariable: String = "BULKHEAD_SERVICE_IDLE_MS"
    /// How long a shared service lets a handler ignore its cancellation, in milliseconds.
    package static let stuckVariable: String = "BULKHEAD_SERVICE_STUCK_MS"
    /// How long a shared service that is stopping lets its streams go on, in milliseconds.
    package static let streamGraceVariable: String = "BULKHEAD_SERVICE_STREAM_GRACE_MS"
}
