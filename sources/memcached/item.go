package memcached

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"

	"github.com/bradfitz/gomemcache/memcache"

	"github.com/recod/recod/internal/limit"
)

// The flags of a memcached item. flagStamped is recod's own, and the others are the Java clients'.
const (
	flagSerialised = 1
	flagCompressed = 2
	flagBoolean    = 0x0100
	flagInt        = 0x0200
	flagLong       = 0x0300
	flagBytes      = 0x0800
	flagTypes      = 0xff00
	flagStamped    = 1 << 20
)

// A stamped item is the format of replicated keys. Its header has the version, a byte that is 1 for a deletion,
// the stamp and the expiry. The value follows the header. docs/formats.md specifies the format.
const (
	stampedVersion     = 1
	stampedHeaderBytes = 18
)

// content is a decoded memcached item.
type content struct {
	bytes []byte
	// The remaining fields are for replicas, and are zero in an item that another program wrote.
	stamp   int64 // orders the versions of a key: a greater stamp is newer
	expires int64 // Unix seconds, or 0 for never
	deleted bool  // the item is a tombstone
}

// live reports whether the content exists, and is neither deleted nor expired.
func (c *content) live() bool {
	return c != nil && !c.deleted && (c.expires == 0 || time.Now().Unix() < c.expires)
}

// item encodes the content as a memcached item, with a header if the content has a stamp.
func (c *content) item(key string) *memcache.Item {
	item := &memcache.Item{Key: key, Value: c.bytes}
	if c.expires != 0 {
		// memcached reads an expiry of more than 30 days as a Unix time. Its clock ticks in whole seconds, so a
		// relative expiry gets an extra second.
		const longestRelative = 30 * 24 * 60 * 60
		if left := max(c.expires-time.Now().Unix(), 0) + 1; left <= longestRelative {
			item.Expiration = int32(left)
		} else if c.expires <= math.MaxInt32 {
			item.Expiration = int32(c.expires)
		}
	}
	if c.stamp != 0 {
		header := []byte{stampedVersion, 0}
		if c.deleted {
			header[1] = 1
		}
		header = binary.LittleEndian.AppendUint64(header, uint64(c.stamp))
		header = binary.LittleEndian.AppendUint64(header, uint64(c.expires))
		item.Flags = flagStamped
		item.Value = slices.Concat(header, c.bytes)
	}
	return item
}

// contentOf decodes an item that recod or another program wrote.
func contentOf(item *memcache.Item) (*content, error) {
	data := item.Value
	if item.Flags != flagStamped {
		data, err := fromJava(item.Flags, data)
		return &content{bytes: data}, err
	}
	if len(data) < stampedHeaderBytes || data[0] != stampedVersion {
		return nil, fmt.Errorf("the item is not in version %d of recod's replica format", stampedVersion)
	}
	return &content{
		bytes:   data[stampedHeaderBytes:],
		deleted: data[1] == 1,
		stamp:   int64(binary.LittleEndian.Uint64(data[2:])),
		expires: int64(binary.LittleEndian.Uint64(data[10:])),
	}, nil
}

// fromJava decodes what the Java clients' default transcoders store. Booleans and whole numbers become text.
func fromJava(flags uint32, data []byte) (_ []byte, err error) {
	if flags&flagSerialised != 0 {
		return nil, errors.New("the item is a serialised Java object, which recod cannot read: store a String or a byte[]")
	}
	if flags&flagCompressed != 0 {
		data, err = inflate(data)
		if err != nil {
			return nil, fmt.Errorf("the item is flagged as compressed: %w", err)
		}
	}
	whole := new(big.Int)
	switch flags & flagTypes {
	case 0, flagBytes, flagBoolean: // a boolean is already the digit 0 or 1
		return data, nil
	case flagInt:
		return strconv.AppendInt(nil, int64(int32(whole.SetBytes(data).Uint64())), 10), nil
	case flagLong:
		return strconv.AppendInt(nil, int64(whole.SetBytes(data).Uint64()), 10), nil
	}
	return nil, fmt.Errorf("the item has the flags %#x, of a Java type that recod cannot read: store a String or a byte[]", flags)
}

// inflate decompresses gzip or zlib. xmemcached can write either under the same flag.
func inflate(data []byte) (_ []byte, err error) {
	var reader io.Reader
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		reader, err = gzip.NewReader(bytes.NewReader(data))
	} else {
		reader, err = zlib.NewReader(bytes.NewReader(data))
	}
	if err != nil {
		return nil, err
	}
	data, err = io.ReadAll(io.LimitReader(reader, limit.InflatedBytes+1))
	if len(data) > limit.InflatedBytes {
		return nil, fmt.Errorf("it inflates to more than the limit of %d bytes", limit.InflatedBytes)
	}
	return data, err
}
