package testservers

// Memcached starts a memcached.
func Memcached(dir string) (*Process, error) { return MemcachedWith()(dir) }

// MemcachedWith returns a function that starts a memcached with extra command-line flags.
func MemcachedWith(flags ...string) func(dir string) (*Process, error) {
	return func(dir string) (*Process, error) {
		port := freePort()
		// memcached ignores -u unless it runs as root, and then insists on the flag. It must stay root, because a change
		// of user would undo endWithParent.
		command := []string{"memcached", "-l", "127.0.0.1", "-p", port, "-u", "root"}
		return start(dir, loopback(port), accepts(loopback(port)), append(command, flags...)...)
	}
}
