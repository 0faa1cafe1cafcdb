package testservers

// Memcached starts a memcached.
func Memcached(dir string) (*Process, error) { return MemcachedWith()(dir) }

// MemcachedWith returns what starts a memcached with more flags.
func MemcachedWith(flags ...string) func(dir string) (*Process, error) {
	return func(dir string) (*Process, error) {
		port := freePort()
		// The user matters only under root, which memcached refuses to stay without being told to.
		// Changing to another would undo endWithParent.
		command := []string{"memcached", "-l", "127.0.0.1", "-p", port, "-u", "root"}
		return start(dir, loopback(port), accepts(loopback(port)), append(command, flags...)...)
	}
}
