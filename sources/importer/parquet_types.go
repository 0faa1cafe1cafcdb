package importer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/recod/recod/internal/spelling"
	"github.com/recod/recod/value"
)

// cellConverter turns a Parquet value into the cell that the same value in JSON would give.
type cellConverter func(parquet.Value) (cell, error)

const secondsPerDay = 24 * 60 * 60

// converterFor returns the converter for a Parquet type. writer is the program that wrote the file.
func converterFor(t parquet.Type, writer string) cellConverter {
	var logical format.LogicalTypeValue
	if annotation := t.LogicalType(); annotation != nil {
		logical = annotation.Value
	}
	switch logical := logical.(type) {
	case *format.StringType, *format.JsonType:
		return stringCell
	case *format.DateType:
		return func(v parquet.Value) (cell, error) {
			return cell{text: time.Unix(int64(v.Int32())*secondsPerDay, 0).UTC().Format(time.DateOnly)}, nil
		}
	case *format.TimestampType:
		unit := int64(logical.Unit.Value.Duration())
		perSecond := int64(time.Second) / unit
		return func(v parquet.Value) (cell, error) {
			return timeCell(v.Int64()/perSecond, v.Int64()%perSecond*unit), nil
		}
	case *format.DecimalType:
		return decimalConverter(int(min(max(logical.Scale, 0), 100)))
	case *format.UUIDType:
		return func(v parquet.Value) (cell, error) {
			id, err := uuid.FromBytes(v.ByteArray())
			return cell{text: id.String()}, err
		}
	case *format.IntType:
		if !logical.IsSigned && t.Kind() == parquet.Int32 {
			return func(v parquet.Value) (cell, error) {
				return numberCell(strconv.FormatUint(uint64(v.Uint32()), 10)), nil
			}
		}
		if !logical.IsSigned {
			return func(v parquet.Value) (cell, error) { return numberCell(strconv.FormatUint(v.Uint64(), 10)), nil }
		}
	case *format.Float16Type:
		return float16Cell
	case *format.TimeType:
		return refuse("it has times of day with no date: write the column as timestamps or strings")
	case nil:
		// Parquet has no 128-bit integers. Polars writes them as 16 plain bytes, and writes no other type that way.
		if t.Kind() == parquet.FixedLenByteArray && t.Length() == 16 && strings.HasPrefix(writer, "Polars") {
			return int128Cell
		}
	}
	return plainCell
}

// refuse returns a converter that always fails, for a type that cannot be loaded.
func refuse(why string) cellConverter {
	return func(parquet.Value) (cell, error) { return cell{}, errors.New(why) }
}

func numberCell(text string) cell { return cell{text: text, number: true} }

// plainCell converts a value by its physical type alone.
func plainCell(v parquet.Value) (cell, error) {
	switch v.Kind() {
	case parquet.Boolean:
		return cell{text: strconv.FormatBool(v.Boolean())}, nil
	case parquet.Int32, parquet.Int64:
		return numberCell(strconv.FormatInt(wholeOf(v), 10)), nil
	case parquet.Int96: // a time, as Spark writes them: the nanoseconds of a Julian day
		const dayOfUnixEpoch = 2_440_588
		words := v.Int96()
		return timeCell((int64(words[2])-dayOfUnixEpoch)*secondsPerDay, int64(words[1])<<32|int64(words[0])), nil
	case parquet.Float:
		return floatCell(float64(v.Float()), 32, spelling.ExactFloat32), nil
	case parquet.Double:
		return floatCell(v.Double(), 64, spelling.ExactFloat64), nil
	}
	// Older writers do not mark text as text. Binary data, such as a hash, is recognised by its control bytes.
	if bytes.ContainsFunc(v.ByteArray(), func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }) {
		return cell{}, notText(v)
	}
	return stringCell(v)
}

func stringCell(v parquet.Value) (cell, error) {
	if !utf8.Valid(v.ByteArray()) {
		return cell{}, notText(v)
	}
	return cell{text: strings.TrimSpace(string(v.ByteArray()))}, nil
}

func notText(v parquet.Value) error {
	return fmt.Errorf("%.40q is bytes, and not text: write the column as strings", v.ByteArray())
}

// floatCell converts a float. NaN is a missing value, as it is in data frames.
func floatCell(x float64, bits int, exactBelow float64) cell {
	if math.IsNaN(x) {
		return cell{}
	}
	return cell{text: strconv.FormatFloat(x, 'f', -1, bits), number: true, rounded: math.Abs(x) >= exactBelow}
}

// float16Cell converts an IEEE 754 half-precision float: a sign, 5 bits of exponent and 10 bits of fraction.
func float16Cell(v parquet.Value) (cell, error) {
	const exactBelow = 1 << 11
	if len(v.ByteArray()) != 2 {
		return cell{}, errors.New("the Parquet file is damaged: a 16-bit float is not 2 bytes long")
	}
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent := int(bits >> 10 & 0x1f)
	fraction := float64(bits&0x3ff) / (1 << 10)
	var x float64
	switch {
	case exponent == 0:
		x = math.Ldexp(fraction, -14)
	case exponent < 0x1f:
		x = math.Ldexp(1+fraction, exponent-15)
	case fraction == 0:
		x = math.Inf(1)
	default:
		x = math.NaN()
	}
	if isNegative := bits>>15 == 1; isNegative {
		x = -x
	}
	return floatCell(x, 64, exactBelow), nil
}

func int128Cell(v parquet.Value) (cell, error) {
	bigEndian := slices.Clone(v.ByteArray())
	slices.Reverse(bigEndian)
	number := new(big.Int).SetBytes(bigEndian)
	if number.BitLen() == 128 { // the Parquet schema does not say whether that bit is a sign
		return cell{}, errors.New("it has a 128-bit integer that is negative, or 2^127 or more: write the column as strings")
	}
	return numberCell(number.String()), nil
}

func wholeOf(v parquet.Value) int64 {
	if v.Kind() == parquet.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func timeCell(seconds, nanoseconds int64) cell {
	return cell{text: time.Unix(seconds, nanoseconds).UTC().Format(time.RFC3339Nano)}
}

func decimalConverter(scale int) cellConverter {
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return func(v parquet.Value) (cell, error) {
		digits := new(big.Int)
		if v.Kind() == parquet.Int32 || v.Kind() == parquet.Int64 {
			digits.SetInt64(wholeOf(v))
		} else {
			bytes := v.ByteArray() // big-endian two's complement
			digits.SetBytes(bytes)
			if isNegative := digits.Bit(max(8*len(bytes)-1, 0)) == 1; isNegative {
				digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
			}
		}
		return numberCell(value.TrimZeros(new(big.Rat).SetFrac(digits, divisor).FloatString(scale))), nil
	}
}
