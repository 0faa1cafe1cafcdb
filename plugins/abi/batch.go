package abi

import (
	"unsafe"

	"github.com/recod/recod/internal/limit"
	"github.com/recod/recod/value"
)

// Size returns the bytes in the batch. It stops counting once they are past limit.PluginMessageBytes.
func (c *Call) Size() int {
	if c.size == 0 {
		ids, scores := c.fixedValues()
		c.size = batchHeader + ids.size() + scores.size()
		for i := 0; i < len(c.Values) && c.size <= limit.PluginMessageBytes; i++ {
			c.size += c.Values[i].size()
		}
	}
	return c.size
}

// Put writes the batch to b, which has Size bytes.
func (c *Call) Put(b []byte) {
	le.PutUint32(b, uint32(len(b)))
	le.PutUint32(b[4:], Version)
	view[word](b, 2)[1].put(float64(c.Now.UnixMilli()))
	le.PutUint64(b[16:], c.Seed)

	ids, scores := c.fixedValues()
	b = ids.put(b[batchHeader:], idsRole)
	b = scores.put(b, scoresRole)
	for i := range c.Values {
		b = c.Values[i].put(b, valueRole)
	}
}

// fixedValues returns the two columns that every batch has.
func (c *Call) fixedValues() (ids, scores Value) {
	return Value{Column: value.Column{Type: value.TextType, Texts: c.IDs}, Rows: c.Rows},
		Value{Column: value.Column{Type: value.NumberType, Nums: c.Scores}, Rows: c.Rows}
}

func offsetsSize(count int) int { return 4 * (count + 1) }

func (v *Value) size() int { return chunkHeader + aligned(len(v.Name)) + aligned(v.payloadSize()) }

func (v *Value) payloadSize() (size int) {
	switch count := len(v.Rows); v.Type {
	case value.FlagType:
		return count
	case value.TextType:
		texts := v.Texts
		for _, row := range v.Rows {
			size += len(texts[row])
		}
		return offsetsSize(count) + size
	case value.VectorType:
		for _, row := range v.Rows {
			size += 8 * len(v.Refs[row].([]float64))
		}
		return aligned(offsetsSize(count)) + size
	case value.ListType:
		for i := 0; i < count && size <= limit.PluginMessageBytes; i++ {
			for _, e := range v.At(v.Rows[i]).List().Entries() {
				size += 8 + 4 + len(e.ID)
			}
		}
		return aligned(offsetsSize(count)) + offsetsSize(0) + size
	default:
		return 8 * count
	}
}

// put writes a chunk at the start of b, and returns the rest of b.
func (v *Value) put(b []byte, r role) []byte {
	le.PutUint32(b[4:], uint32(len(v.Rows)))
	le.PutUint16(b[8:], uint16(r))
	le.PutUint16(b[10:], typeCodes[v.Type])
	le.PutUint32(b[12:], uint32(len(v.Name)))
	start := pad(b, chunkHeader+copy(b[chunkHeader:], v.Name))
	size := pad(b, start+v.putPayload(b[start:]))
	le.PutUint32(b, uint32(size))
	return b[size:]
}

// pad zeroes b from n to the next multiple of 8, which it returns.
func pad(b []byte, n int) int {
	clear(b[n:aligned(n)])
	return aligned(n)
}

func (v *Value) putPayload(b []byte) (size int) {
	switch v.Type {
	case value.FlagType:
		for i, row := range v.Rows {
			b[i] = byte(v.Nums[row])
		}
		return len(v.Rows)
	case value.TextType:
		return putTexts(b, v.Texts, v.Rows)
	case value.VectorType:
		return v.putVectors(b)
	case value.ListType:
		return v.putLists(b)
	default:
		return putNumbers(b, v.Nums, v.Rows)
	}
}

// putNumbers writes the numbers at rows to b, and returns the bytes written. The loop is unrolled by four,
// since it would otherwise cost as much as the moves.
func putNumbers(b []byte, numbers []float64, rows []int32) int {
	to := view[word](b, len(rows))
	i := 0
	for ; i+4 <= len(rows); i += 4 {
		to := (*[4]word)(to[i : i+4])
		rows := (*[4]int32)(rows[i : i+4])
		to[0].put(numbers[rows[0]])
		to[1].put(numbers[rows[1]])
		to[2].put(numbers[rows[2]])
		to[3].put(numbers[rows[3]])
	}
	for ; i < len(rows); i++ {
		to[i].put(numbers[rows[i]])
	}
	return 8 * len(rows)
}

func putTexts(b []byte, texts []string, rows []int32) int {
	ends := view[[4]byte](b, len(rows)+1)[1:]
	bytes := b[offsetsSize(len(rows)):]
	end := 0
	le.PutUint32(b, 0)
	for i := 0; i < len(rows); i++ {
		var short int
		short, end = putShortTexts(bytes, end, ends[i:], texts, rows[i:])
		i += short
		if i < len(rows) {
			end += copy(bytes[end:], texts[rows[i]])
			le.PutUint32(ends[i][:], uint32(end))
		}
	}
	return offsetsSize(len(rows)) + end
}

// putShortTexts writes texts for as long as they have 4 to 16 bytes, as most ids do. It returns how many it wrote,
// and where they end. Since it calls nothing, it takes less than half the time of copy.
func putShortTexts(bytes []byte, end int, ends [][4]byte, texts []string, rows []int32) (int, int) {
	ends = ends[:len(rows)]
	for i, row := range rows {
		text := texts[row]
		if len(text) < 4 || len(text) > 16 || end+len(text) > len(bytes) {
			return i, end
		}
		if to := unsafe.Add(unsafe.Pointer(unsafe.SliceData(bytes)), end); len(text) <= 8 {
			copyShort[[4]byte](to, text)
		} else {
			copyShort[[8]byte](to, text)
		}
		end += len(text)
		le.PutUint32(ends[i][:], uint32(end))
	}
	return len(rows), end
}

// copyShort copies text that is from one to two Ts long, by two moves that may overlap.
func copyShort[T any](to unsafe.Pointer, text string) {
	from := unsafe.Pointer(unsafe.StringData(text))
	last := len(text) - int(unsafe.Sizeof(*(*T)(from)))
	*(*T)(to) = *(*T)(from)
	*(*T)(unsafe.Add(to, last)) = *(*T)(unsafe.Add(from, last))
}

// putOffsets writes where each row's elements begin. It returns the position after the offsets, and the number of elements.
func (v *Value) putOffsets(b []byte, length func(ref any) int) (start, elements int) {
	le.PutUint32(b, 0)
	for i, row := range v.Rows {
		elements += length(v.Refs[row])
		le.PutUint32(b[4*(i+1):], uint32(elements))
	}
	return pad(b, offsetsSize(len(v.Rows))), elements
}

func (v *Value) putVectors(b []byte) int {
	start, elements := v.putOffsets(b, func(ref any) int { return len(ref.([]float64)) })
	to := view[word](b[start:], elements)
	i := 0
	for _, row := range v.Rows {
		for _, x := range v.Refs[row].([]float64) {
			to[i].put(x)
			i++
		}
	}
	return start + 8*elements
}

func (v *Value) putLists(b []byte) int {
	start, entries := v.putOffsets(b, func(ref any) int { return ref.(*value.List).Len() })
	scores := view[word](b[start:], entries)
	offsets := b[start+8*entries:]
	bytes := offsets[offsetsSize(entries):]
	i := 0
	end := 0
	le.PutUint32(offsets, 0)
	for _, row := range v.Rows {
		for _, e := range v.At(row).List().Entries() {
			scores[i].put(e.Score)
			i++
			end += copy(bytes[end:], e.ID)
			le.PutUint32(offsets[4*i:], uint32(end))
		}
	}
	return start + 8*entries + offsetsSize(entries) + end
}
