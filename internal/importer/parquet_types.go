package importer

import (
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/recod/recod/internal/value"
)

// speller turns a Parquet value into the text that JSON would have for it.
type speller func(parquet.Value) (text string, isNumber bool)

const secondsPerDay = 24 * 60 * 60

func spellerOf(t parquet.Type) speller {
	var logical format.LogicalTypeValue
	if annotation := t.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.DateType:
		return func(v parquet.Value) (string, bool) {
			return time.Unix(int64(v.Int32())*secondsPerDay, 0).UTC().Format(time.DateOnly), false
		}
	case *format.TimestampType:
		unit := int64(logical.Unit.Value.Duration())
		perSecond := int64(time.Second) / unit
		return func(v parquet.Value) (string, bool) { return spellTime(v.Int64()/perSecond, v.Int64()%perSecond*unit) }
	case *format.DecimalType:
		return decimalSpeller(int(min(max(logical.Scale, 0), 100)))
	case *format.UUIDType:
		return func(v parquet.Value) (string, bool) {
			id, _ := uuid.FromBytes(v.ByteArray()) // the type has 16 bytes
			return id.String(), false
		}
	case *format.IntType:
		if !logical.IsSigned && t.Kind() == parquet.Int32 {
			return func(v parquet.Value) (string, bool) { return strconv.FormatUint(uint64(v.Uint32()), 10), true }
		} else if !logical.IsSigned {
			return func(v parquet.Value) (string, bool) { return strconv.FormatUint(v.Uint64(), 10), true }
		}
	case *format.Float16Type:
		return func(parquet.Value) (string, bool) { return "a 16-bit float", false }
	}
	return spellPlain
}

func spellPlain(v parquet.Value) (string, bool) {
	switch v.Kind() {
	case parquet.Boolean:
		return strconv.FormatBool(v.Boolean()), false
	case parquet.Int32, parquet.Int64:
		return strconv.FormatInt(wholeOf(v), 10), true
	case parquet.Int96: // a time, as Spark writes them: the nanoseconds of a Julian day
		const dayOfUnixEpoch = 2_440_588
		words := v.Int96()
		return spellTime((int64(words[2])-dayOfUnixEpoch)*secondsPerDay, int64(words[1])<<32|int64(words[0]))
	case parquet.Float:
		return strconv.FormatFloat(float64(v.Float()), 'f', -1, 32), true
	case parquet.Double:
		return strconv.FormatFloat(v.Double(), 'f', -1, 64), true
	}
	return strings.TrimSpace(string(v.ByteArray())), false
}

func wholeOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func spellTime(seconds, nanoseconds int64) (string, bool) {
	return time.Unix(seconds, nanoseconds).UTC().Format(time.RFC3339Nano), false
}

func decimalSpeller(scale int) speller {
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return func(v parquet.Value) (string, bool) {
		digits := new(big.Int)
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			digits.SetInt64(wholeOf(v))
		} else if bytes := v.ByteArray(); digits.SetBytes(bytes).Bit(max(8*len(bytes)-1, 0)) == 1 { // two's complement
			digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
		}
		return value.TrimZeros(new(big.Rat).SetFrac(digits, divisor).FloatString(scale)), true
	}
}
