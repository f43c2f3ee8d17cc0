package import BulkheadManifest
package import BulkheadSystem

extension Encoder {
    /// Encodes `value` as a descriptor. `bytes` is the size of a buffer.
    package func attach(_ file: OpenFile, as role: Attachments.Role, bytes: Int = 0, for value: Any) throws {
        let encoder = try own(for: value, called: role.rawValue)
        encoder.tree.set(encoder.node, role.kind, attaching: .descriptor(file, bufferBytes: bytes))
    }

    /// `makeStream` is given the encoder's context.
    package func attachStream(_ makeStream: (AnyObject?) -> any Sendable) throws {
        let encoder = try own(for: (), called: "stream")
        encoder.tree.set(encoder.node, .stream, attaching: .stream(makeStream(encoder.tree.writer?.context)))
    }

    func attachObject(_ makeReference: (Coding) -> ObjectReference) throws {
        let encoder = try own(for: (), called: "remote object")
        let reference = makeReference(encoder.tree.writer?.context as? Coding ?? .dynamic)
        encoder.tree.set(encoder.node, .object, attaching: .object(reference))
    }

    private func own(for value: Any, called name: String) throws -> ValueEncoder {
        if let encoder = self as? ValueEncoder { return encoder }
        let text = "A \(name) can only be sent in a Bulkhead message. It can't be encoded by \(type(of: self))."
        throw EncodingError.invalidValue(value, .init(codingPath: codingPath, debugDescription: text))
    }
}

extension _WireWriter {
    /// Returns its index among the message's descriptors, streams or objects.
    func add(_ attachment: ValueTree.Attachment) throws(WireError) -> Int {
        let all = attachments ?? Attachments()
        attachments = all
        switch attachment {
        case .descriptor(let file, let bytes):
            guard all.descriptors.count < limits.descriptors else {
                throw .tooManyDescriptors(limit: limits.descriptors)
            }
            try limits.addBuffer(bytes, to: &bufferBytes)
            all.descriptors.append(file)
            return all.descriptors.count - 1
        case .stream(let stream):
            guard all.streams.count < Limits.mostStreams else {
                throw WireError(kind: .tooLarge, description: "a message has more than \(Limits.mostStreams) streams")
            }
            all.streams.append(stream)
            return all.streams.count - 1
        case .object(let reference):
            guard all.objects.count < Limits.mostObjects else {
                throw WireError(kind: .tooLarge, description: "a message has more than \(Limits.mostObjects) objects")
            }
            all.objects.append(reference)
            return all.objects.count - 1
        }
    }
}

extension Decoder {
    package func attachment(_ role: Attachments.Role) throws -> OpenFile {
        let decoder = try own(role.kind, called: role.rawValue)
        guard let attachments = decoder.body.attachments, attachments.lostDescriptors == 0 else {
            throw corruption("This process has too many files open to receive the message's.")
        }
        return attachments.descriptors[Int(decoder.value.bits)]
    }

    /// Throws if the message's buffers come to more than the limit with this one.
    package func countBuffer(bytes: Int) throws {
        let decoder = try own(.buffer, called: Attachments.Role.buffer.rawValue)
        try decoder.body.limits.addBuffer(bytes, to: &decoder.body.bufferBytes)
    }

    package func attachedStream() throws -> (stream: any Sendable, limits: Limits, context: AnyObject?) {
        let decoder = try own(.stream, called: "stream")
        return (decoder.body.attachments!.streams[Int(decoder.value.bits)], decoder.body.limits, decoder.body.context)
    }

    func attachedObject() throws -> (ObjectReference, Coding) {
        let decoder = try own(.object, called: "remote object")
        return (decoder.body.attachments!.objects[Int(decoder.value.bits)], decoder.body.context as? Coding ?? .dynamic)
    }

    package func corruption(_ description: String) -> DecodingError {
        .dataCorrupted(.init(codingPath: codingPath, debugDescription: description))
    }

    private func own(_ kind: ValueKind, called name: String) throws -> ValueDecoder {
        guard let decoder = self as? ValueDecoder else {
            throw corruption(
                "A \(name) can only arrive in a Bulkhead message. It can't be decoded by \(type(of: self)).")
        }
        guard decoder.value.kind == kind else {
            throw corruption("Expected \(kind.name) but found \(decoder.value.kind.name).")
        }
        return decoder
    }
}
