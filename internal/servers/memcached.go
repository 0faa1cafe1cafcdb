package servers

// Memcached starts a memcached.
func Memcached(dir string) (*Process, error) {
	port := freePort()
	// The user matters only under root, which memcached refuses to stay without being told to.
	// Changing to another would undo endWithParent.
	return start(dir, loopback(port), accepts(loopback(port)), "memcached", "-l", "127.0.0.1", "-p", port, "-u", "root")
}
