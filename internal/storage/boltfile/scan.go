package boltfile

import (
	"context"
	"errors"
	"os"
)

// FoundPair is a key and its value, with the offset in the file at which the value starts.
type FoundPair struct {
	Pair
	Offset uint64
}

// Scanner reads what it can of a file without bbolt, however damaged the file is.
type Scanner struct {
	// Damage is what is wrong with the meta pages or the file's length, or nil.
	Damage error

	walk    *walk
	torn    bool
	buckets []bucket
	whole   bool // the walk has met no bad page
}

// NewScanner returns a Scanner. It fails only if the file cannot be read.
func NewScanner(file *os.File) (*Scanner, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	m, torn, err := newestMeta(file)
	switch {
	case errors.Is(err, ErrForeign):
		err = Damage("it has no meta page")
	case unlessDamage(err) != nil:
		return nil, err
	case err == nil && torn:
		err = Damage("a meta page fails its checksum")
	}
	s := &Scanner{Damage: err, torn: torn, walk: newWalk(pageFile{file, uint64(info.Size()) / pageSize})}
	s.walk.onDamage = func(error) error { // also a page that the disk cannot read
		s.whole = false
		return nil
	}
	s.walk.onShared = s.walk.onDamage
	s.buckets, err = s.walk.buckets(m.root)
	return s, err
}

// Bucket passes use the reachable pairs of a bucket in the last commit, and reports whether that was all of them. If a
// meta page is bad there may have been a later commit, so it passes none.
func (s *Scanner) Bucket(ctx context.Context, name []byte, use func(FoundPair)) (whole bool, err error) {
	for _, b := range s.buckets {
		if b.name == string(name) && !s.torn {
			s.whole = true
			err := s.walk.leaves(b, func(leaf page, offset uint64) error {
				eachPair(leaf, offset, use)
				return ctx.Err()
			})
			return s.whole, err
		}
	}
	return false, nil
}

// AllPages passes use whatever looks like a pair in any page. That includes other buckets, older commits, and bytes
// that match by chance.
func (s *Scanner) AllPages(ctx context.Context, use func(FoundPair)) error {
	// longest covers a leaf with four values of half a page each, which bbolt does not split.
	const longest = 3 * pageSize
	buffer := make(page, longest)
	for id := uint64(firstPage); id <= s.walk.pages && ctx.Err() == nil; id++ {
		n, _ := s.walk.file.ReadAt(buffer, int64(id*pageSize)) // what the disk cannot read is lost
		for next := 1; next*pageSize+headerSize <= n; next++ {
			// A page starts here, even if a freed page before it claims the space.
			if buffer[next*pageSize:].id() == id+uint64(next) {
				n = next * pageSize
			}
		}
		eachPair(buffer[:n], id*pageSize, use)
	}
	return ctx.Err()
}

// eachPair passes use the pairs of a leaf, without trusting its header or relying on one element to read another. The
// bytes are valid only during the call.
func eachPair(leaf page, offset uint64, use func(FoundPair)) {
	if uint64(len(leaf)) < elementAt(1) {
		return
	}
	count := leaf.count()
	if _, ok := leaf.size(); !ok { // the first key follows the last element
		count = max(min(count, pageSize/elementSize), int(leaf.field(0, 1)%pageSize/elementSize))
	}
	for i := 0; i < count && elementAt(i+1) <= uint64(len(leaf)); i++ {
		e := leaf.leafElement(i)
		if e.start < elementAt(i+1) || e.start+e.keySize > uint64(len(leaf)) {
			continue
		}
		at := e.start + e.keySize
		switch value := leaf[at:min(e.end(), uint64(len(leaf)))]; {
		case e.flags == 0:
			use(FoundPair{Pair{leaf[e.start:at], value}, offset + at})
		case e.flags == bucketFlag && len(value) > bucketSize && order.Uint64(value) == 0 && offset%pageSize == 0: // an inline bucket; these do not nest
			eachPair(value[bucketSize:], offset+at+bucketSize, use)
		}
	}
}
