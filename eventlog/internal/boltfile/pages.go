package boltfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/fnv"
	"io"
	"os"
)

// The layout of bbolt's pages. Numbers are in the byte order of the machine that wrote them.
const (
	magic        = 0xED0CDAED
	headerSize   = 16 // id, flags, count, overflow
	metaSize     = 64
	elementSize  = 16
	bucketSize   = 16 // root page, sequence; an inline page follows when the root is 0
	branchFlag   = 0x01
	leafFlag     = 0x02
	bucketFlag   = 0x01
	maxTreeDepth = 64
)

var order = binary.NativeEndian

// SniffLen is how many leading bytes [Sniff] needs.
const SniffLen = pageSize + headerSize + 4

// Sniff reports whether a file's first bytes are those of a bbolt file, by either of its meta pages.
func Sniff(head []byte) bool {
	hasMagic := func(at int) bool { return len(head) >= at+4 && order.Uint32(head[at:]) == magic }
	return hasMagic(headerSize) || hasMagic(pageSize+headerSize)
}

type meta struct{ root, pages, txid uint64 }

func newestMeta(file *os.File) (newest meta, torn bool, err error) {
	head := make([]byte, 2*pageSize)
	n, err := file.ReadAt(head, 0)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return meta{}, false, err
	case n == 0:
		return meta{}, false, Damage("the file is empty; remove it to start a new log")
	case !Sniff(head[:n]):
		return meta{}, false, ErrForeign
	}
	for _, page := range [][]byte{head[:pageSize], head[pageSize:]} {
		raw, sum := page[headerSize:][:metaSize], fnv.New64a()
		sum.Write(raw[:metaSize-8])
		m := meta{root: order.Uint64(raw[16:]), pages: order.Uint64(raw[40:]), txid: order.Uint64(raw[48:])}
		switch {
		case sum.Sum64() != order.Uint64(raw[metaSize-8:]):
			torn = true
		case order.Uint32(raw[8:]) != pageSize:
			return meta{}, false, ErrForeign
		case m.txid >= newest.txid:
			newest = m
		}
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return meta{}, false, err
	case newest.pages == 0:
		return meta{}, false, Damage("both meta pages fail their checksums")
	case uint64(info.Size())/pageSize < newest.pages:
		return meta{}, false, damagef("the file is cut short: it has %d of its %d bytes", info.Size(), newest.pages*pageSize)
	}
	return newest, torn, nil
}

// CheckPages walks every page in use with plain reads, and returns a [Damage] if bbolt could not
// safely do the same. No writer may commit meanwhile.
func CheckPages(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	m, _, err := newestMeta(file)
	if err != nil {
		return err
	}
	w := pageWalk{file, make([]bool, m.pages)}
	return w.visit(m.root, 0)
}

type pageWalk struct {
	file *os.File
	seen []bool
}

func (w pageWalk) visit(id uint64, depth int) error {
	if id < 2 || id >= uint64(len(w.seen)) || w.seen[id] {
		return damagef("page %d is out of range, or is linked to twice", id)
	}
	w.seen[id] = true
	page := make([]byte, pageSize)
	if _, err := w.file.ReadAt(page, int64(id*pageSize)); err != nil {
		return err
	}
	overflow := uint64(order.Uint32(page[12:]))
	if order.Uint64(page) != id || id+overflow >= uint64(len(w.seen)) {
		return damagef("page %d has a bad header", id)
	}
	page = append(page, make([]byte, overflow*pageSize)...)
	if _, err := w.file.ReadAt(page[pageSize:], int64((id+1)*pageSize)); err != nil {
		return err
	}
	return w.elements(id, page, depth)
}

func (w pageWalk) elements(id uint64, page []byte, depth int) error {
	malformed := damagef("page %d is malformed", id)
	if len(page) < headerSize || depth > maxTreeDepth {
		return malformed
	}
	flags, count := order.Uint16(page[8:]), int(order.Uint16(page[10:]))
	if flags != leafFlag && (flags != branchFlag || count == 0) || headerSize+count*elementSize > len(page) {
		return malformed
	}
	var previous []byte
	for i := range count {
		e, ok := parseElement(page[headerSize+i*elementSize:], flags == leafFlag)
		if !ok || i > 0 && bytes.Compare(previous, e.key) >= 0 {
			return malformed
		}
		previous = e.key
		var err error
		if e.inline != nil {
			err = w.elements(id, e.inline, depth+1)
		} else if e.child != 0 || flags == branchFlag {
			err = w.visit(e.child, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// element is a key, with the page or the inline page below it, if it has one.
type element struct {
	key, inline []byte
	child       uint64
}

func parseElement(raw []byte, inLeaf bool) (e element, ok bool) {
	field := func(i int) uint64 { return uint64(order.Uint32(raw[4*i:])) }
	pos, keySize, valueSize := field(0), field(1), uint64(0)
	if inLeaf {
		pos, keySize, valueSize = field(1), field(2), field(3)
	}
	if pos+keySize+valueSize > uint64(len(raw)) {
		return e, false
	}
	e.key = raw[pos:][:keySize]
	switch value := raw[pos+keySize:][:valueSize]; {
	case !inLeaf:
		e.child = order.Uint64(raw[8:])
	case field(0)&bucketFlag == 0:
	case len(value) < bucketSize:
		return e, false
	case order.Uint64(value) == 0:
		e.inline = value[bucketSize:]
	default:
		e.child = order.Uint64(value)
	}
	return e, true
}
