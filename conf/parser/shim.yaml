# Ask a second model, roles.shim, for the calls in a reply that has no native one.
name: shim
