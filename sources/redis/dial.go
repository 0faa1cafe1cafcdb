package redis

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// tlsConn is a TLS connection that shows its socket. The client looks at the socket of a pooled
// connection before each use, and drops one that is closed or has unread data. A bare tls.Conn gets no such
// check, so each that the server has closed would fail a call. This relies on RESP2, in which a server
// sends nothing unasked.
type tlsConn struct {
	net.Conn
	socket syscall.Conn
}

func (c tlsConn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

// dialTLS returns a dialer of tlsConns.
func dialTLS(secure *tls.Config, timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	dial := goredis.NewDialer(&goredis.Options{TLSConfig: secure, DialTimeout: timeout})
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tlsConn{Conn: conn, socket: conn.(*tls.Conn).NetConn().(syscall.Conn)}, nil
	}
}
