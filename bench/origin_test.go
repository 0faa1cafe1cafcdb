package bench

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"math"
	"net"
	"strconv"
	"testing"
)

// maker appends the value of a key, in the native format of docs/formats.md.
type maker func(buffer []byte, kind byte, n int) []byte

// startOrigin returns the address of a store that speaks memcached's protocol, and makes up a value for any key that
// is a letter and a number. A real one would need as much memory as the cache that is measured, and as long to fill.
func startOrigin(t testing.TB, value maker) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answerGets(conn, value)
		}
	}()
	return listener.Addr().String()
}

func answerGets(conn net.Conn, value maker) {
	defer conn.Close()
	var item, reply []byte
	for lines := bufio.NewScanner(conn); lines.Scan(); reply = reply[:0] {
		for key := range bytes.FieldsSeq(lines.Bytes()) {
			if n, err := strconv.Atoi(string(key[1:])); err == nil { // which passes over the command too
				item = value(item[:0], key[0], n)
				reply = append(append(append(reply, "VALUE "...), key...), " 0 "...)
				reply = append(strconv.AppendInt(reply, int64(len(item)), 10), " 1\r\n"...)
				reply = append(append(reply, item...), "\r\n"...)
			}
		}
		reply = append(reply, "END\r\n"...)
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// appendList appends a list whose ids are numbers in a row, padded with zeros to a width under 128.
func appendList(b []byte, first, length, width int) []byte {
	b = binary.AppendUvarint(append(b, 1, 'l'), uint64(length))
	for i := range length {
		b = appendFloat(appendDigits(append(b, byte(width)), first+i, width), 1/float64(i+1))
	}
	return b
}

func appendDigits(b []byte, n, width int) []byte {
	b = append(b, make([]byte, width)...)
	for i := 1; i <= width; i, n = i+1, n/10 {
		b[len(b)-i] = '0' + byte(n%10)
	}
	return b
}

func appendFloat(b []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(b, math.Float64bits(x))
}
