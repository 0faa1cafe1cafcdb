package redis

import (
	"context"
	"crypto/tls"
	"net"
	"syscall"
	"time"

	goredis "github.com/redis/go-redis/v9"
)

// tlsConn is a TLS connection that exposes its socket. The client library checks the socket of a pooled connection
// before each use, and drops a connection that is closed or has unread data. A bare tls.Conn gets no such check, so
// every connection that the server had closed would fail one call. The check relies on RESP2, in which a server sends
// nothing unasked.
type tlsConn struct {
	net.Conn
	socket syscall.Conn
}

func (c tlsConn) SyscallConn() (syscall.RawConn, error) { return c.socket.SyscallConn() }

// dialTLS returns a dial function whose connections are tlsConns.
func dialTLS(tlsConfig *tls.Config, timeout time.Duration) func(ctx context.Context, network, address string) (net.Conn, error) {
	dial := goredis.NewDialer(&goredis.Options{TLSConfig: tlsConfig, DialTimeout: timeout})
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return tlsConn{Conn: conn, socket: conn.(*tls.Conn).NetConn().(syscall.Conn)}, nil
	}
}
