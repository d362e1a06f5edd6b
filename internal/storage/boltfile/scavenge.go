package boltfile

import (
	"context"
	"errors"
	"os"
)

// Find is a key and its value, and where in the file the value starts.
type Find struct {
	Pair
	Offset uint64
}

// Wreck reads what it can of a file without bbolt, whatever state it is in.
type Wreck struct {
	// Damage is what is wrong with the meta pages or the file's length, or nil.
	Damage error

	walk    *walk
	torn    bool
	buckets []bucket
	whole   bool // the walk has met no bad page
}

// NewWreck fails only if the file cannot be read.
func NewWreck(file *os.File) (*Wreck, error) {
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
	w := &Wreck{Damage: err, torn: torn, walk: newWalk(pageFile{file, uint64(info.Size()) / pageSize})}
	w.walk.onDamage = func(error) error { // also a page that the disk cannot read
		w.whole = false
		return nil
	}
	w.walk.onShared = w.walk.onDamage
	w.buckets, err = w.walk.buckets(m.root)
	return w, err
}

// Bucket gives use what it can reach of a bucket in the last commit, and reports whether that is all of it.
// With a bad meta page there may have been a later commit, so then it reaches nothing.
func (w *Wreck) Bucket(ctx context.Context, name []byte, use func(Find)) (whole bool, err error) {
	for _, b := range w.buckets {
		if b.name == string(name) && !w.torn {
			w.whole = true
			err := w.walk.leaves(b, func(leaf page, offset uint64) error {
				eachFind(leaf, offset, use)
				return ctx.Err()
			})
			return w.whole, err
		}
	}
	return false, nil
}

// Everything gives use whatever looks like a pair, in any page. That takes in other buckets, older commits and chance.
func (w *Wreck) Everything(ctx context.Context, use func(Find)) error {
	// longest takes in a leaf of four values of half a page each, which bbolt does not split.
	const longest = 3 * pageSize
	buffer := make(page, longest)
	for id := uint64(firstPage); id <= w.walk.pages && ctx.Err() == nil; id++ {
		n, _ := w.walk.file.ReadAt(buffer, int64(id*pageSize)) // what the disk cannot read is lost
		for next := 1; next*pageSize+headerSize <= n; next++ {
			if buffer[next*pageSize:].id() == id+uint64(next) { // a page of its own, whatever a freed one before it says
				n = next * pageSize
			}
		}
		eachFind(buffer[:n], id*pageSize, use)
	}
	return ctx.Err()
}

// eachFind trusts no header, and no element but the one that it is at. The bytes are use's only for the call.
func eachFind(leaf page, offset uint64, use func(Find)) {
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
			use(Find{Pair{leaf[e.start:at], value}, offset + at})
		case e.flags == bucketFlag && len(value) > bucketSize && order.Uint64(value) == 0 && offset%pageSize == 0: // inline, which none nests
			eachFind(value[bucketSize:], offset+at+bucketSize, use)
		}
	}
}
