package zookeeper

import "context"

// DialWith is Dial with a resolver of the test's own.
func DialWith(ctx context.Context, servers []string, lookupHost func(context.Context, string) ([]string, error)) (*Session, error) {
	return dialer{lookupHost}.dial(ctx, servers)
}
