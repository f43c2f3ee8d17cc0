/// What the modules beside the runtime need of its event loop: to hear of descriptors and times.
package protocol EventDispatcher: AnyObject, Sendable {
    var poller: Poller { get }
    var timers: Timers { get }
}
