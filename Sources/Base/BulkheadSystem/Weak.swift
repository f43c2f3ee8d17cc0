/// A reference that doesn't keep its object alive, for storing in a collection or behind a lock.
package struct Weak<Value: AnyObject & Sendable> {
    package weak var value: Value?

    package init(value: Value? = nil) { self.value = value }
}
