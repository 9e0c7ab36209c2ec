import Addresses
import EventLoop
import Policy
import Support

extension Configuration {
    /// The source addresses that this machine lacks. A CI job has no state folder, and is not the machine meant.
    var sourceAddressWarnings: [Problem] {
        guard state.exists else { return [] }
        return sourceAddresses.filter { !Socket.isLocal($0.address) }.map {
            Problem(
                "\($0.address) is not an address of this machine, so no connection can be made from it",
                at: $0.place, hint: "choose one that `ip address` lists, or add it to an interface")
        }
    }
}
