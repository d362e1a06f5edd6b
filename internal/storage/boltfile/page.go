package boltfile

import (
	"bytes"
	"encoding/binary"
	"os"
	"sort"
)

// The layout of bbolt's pages. Numbers are in the byte order of the machine that wrote them.
const (
	headerSize   = 16 // id, flags, count, overflow
	elementSize  = 16
	bucketSize   = 16 // root page, sequence; an inline page follows when the root is 0
	branchFlag   = 0x01
	leafFlag     = 0x02
	freelistFlag = 0x10
	bucketFlag   = 0x01
	firstPage    = 2 // after the meta pages
	maxTreeDepth = 64
)

var order = binary.NativeEndian

// page is a header, an element for each key, and then the keys and values in the same order.
type page []byte

func (p page) id() uint64       { return order.Uint64(p) }
func (p page) flags() uint16    { return order.Uint16(p[8:]) }
func (p page) count() int       { return int(order.Uint16(p[10:])) }
func (p page) overflow() uint64 { return uint64(order.Uint32(p[12:])) }
func (p page) isLeaf() bool     { return p.flags() == leafFlag }

// element says where in its page a key is. The value follows the key.
type element struct{ flags, start, keySize, valueSize uint64 }

func (e element) end() uint64 { return e.start + e.keySize + e.valueSize }

func elementAt(i int) uint64 { return uint64(headerSize + i*elementSize) }

func (p page) field(i, n int) uint64 { return uint64(order.Uint32(p[elementAt(i)+uint64(4*n):])) }

func (p page) leafElement(i int) element {
	return element{p.field(i, 0), elementAt(i) + p.field(i, 1), p.field(i, 2), p.field(i, 3)}
}

func (p page) element(i int) element {
	if p.isLeaf() {
		return p.leafElement(i)
	}
	return element{start: elementAt(i) + p.field(i, 0), keySize: p.field(i, 1)}
}

func (p page) key(i int) []byte {
	e := p.element(i)
	return p[e.start:][:e.keySize]
}

func (p page) value(i int) []byte {
	e := p.element(i)
	return p[e.start+e.keySize : e.end()]
}

// size returns how many bytes the elements account for. bbolt leaves no gaps between them, so a wrong count, offset or
// length makes ok false.
func (p page) size() (size uint64, ok bool) {
	if len(p) < headerSize || !p.isLeaf() && (p.flags() != branchFlag || p.count() == 0) {
		return 0, false
	}
	if size = elementAt(p.count()); size > uint64(len(p)) {
		return 0, false
	}
	for i := range p.count() {
		e := p.element(i)
		if e.start != size {
			return 0, false
		}
		size = e.end()
	}
	return size, true
}

// link is a reference to a page, together with what that page must hold.
type link struct {
	id uint64
	// first is the page's first key, and limit is the first key of the next page. Each is nil if it is not known.
	first, limit []byte
	depth        int
	// flags are the flags of the elements in the leaves below. The top tree holds only buckets, and the other trees
	// hold none.
	flags uint64
}

// child returns the link to a branch's ith child. from is the link that led to the branch.
func (p page) child(i int, from link) link {
	to := link{order.Uint64(p[elementAt(i)+8:]), p.key(i), from.limit, from.depth + 1, from.flags}
	if i+1 < p.count() {
		to.limit = p.key(i + 1)
	}
	return to
}

// lastWhere returns the index of a branch's last child whose key passes, or 0 if none does.
func (p page) lastWhere(passes func(key []byte) bool) int {
	return sort.Search(p.count()-1, func(i int) bool { return !passes(p.key(i + 1)) })
}

// fits reports whether the keys are in order, and are those that the link promised.
func (p page) fits(from link) bool {
	var previous []byte
	for i := range p.count() {
		if bytes.Compare(previous, p.key(i)) >= 0 || p.isLeaf() && p.element(i).flags != from.flags {
			return false
		}
		previous = p.key(i)
	}
	return (from.first == nil || p.count() > 0 && bytes.Equal(from.first, p.key(0))) && (from.limit == nil || bytes.Compare(previous, from.limit) < 0)
}

// pageFile reads the pages of one commit with plain reads, which cannot fault.
type pageFile struct {
	file  *os.File
	pages uint64
}

// start reads the first 4 KiB of a page, and checks its header.
func (f pageFile) start(id uint64) (page, error) { return f.startIn(make(page, pageSize), id) }

// startIn is start with the 4 KiB to read into.
func (f pageFile) startIn(p page, id uint64) (page, error) {
	if id < firstPage || id >= f.pages {
		return nil, damagef("a link leads to page %d, of %d", id, f.pages)
	}
	if _, err := f.file.ReadAt(p, int64(id*pageSize)); err != nil {
		return nil, err
	}
	if p.id() != id || id+p.overflow() >= f.pages {
		return nil, damagef("page %d has a bad header", id)
	}
	return p, nil
}

// finish reads a page's overflow, after checking that it is just what content of this size needs.
func (f pageFile) finish(p page, size uint64) (page, error) {
	if size < p.overflow()*pageSize || size > (p.overflow()+1)*pageSize {
		return nil, malformed(p.id())
	}
	p = append(p, make([]byte, p.overflow()*pageSize)...)
	_, err := f.file.ReadAt(p[pageSize:], int64((p.id()+1)*pageSize))
	return p, err
}

// read returns a branch or a leaf that bbolt can safely search, change and free.
func (f pageFile) read(from link) (page, error) { return f.readIn(make(page, pageSize), from) }

// readIn is read with 4 KiB to read into, which is enough for most pages.
func (f pageFile) readIn(buffer page, from link) (page, error) {
	if from.depth > maxTreeDepth {
		return nil, damagef("page %d is in a cycle of links", from.id)
	}
	p, err := f.startIn(buffer, from.id)
	if err != nil {
		return nil, err
	}
	size, ok := p.size()
	if !ok {
		return nil, malformed(from.id)
	}
	if p, err = f.finish(p, size); err == nil && !p.fits(from) {
		return nil, damagef("page %d has keys that do not belong there", from.id)
	}
	return p, err
}

func malformed(id uint64) error { return damagef("page %d is malformed", id) }
