package boltfile

import (
	"errors"
	"os"
)

// walk visits the pages in use, each at most once.
type walk struct {
	pageFile
	used []bool
	// onDamage is called for each bad page, and onShared for each page that is linked twice. The walk skips that page
	// and continues, unless they return an error.
	onDamage, onShared func(error) error
	// skipLeaves assumes that the siblings of a leaf are leaves too, and marks their first 4 KiB as used without
	// reading them.
	skipLeaves bool
}

func newWalk(f pageFile) *walk {
	stop := func(err error) error { return err }
	return &walk{pageFile: f, used: make([]bool, f.pages), onDamage: stop, onShared: stop}
}

// leafFunc is given a leaf, and where in the file it starts.
type leafFunc func(leaf page, offset uint64) error

// tree walks the pages below a link, and reports whether the link's own page is a leaf.
func (w *walk) tree(from link, use leafFunc) (isLeaf bool, err error) {
	p, err := w.read(from)
	if err != nil {
		return false, w.onDamage(err)
	}
	if err := w.claim(from.id, p.overflow()); err != nil {
		return false, w.onShared(err)
	}
	if p.isLeaf() {
		return true, use(p, from.id*pageSize)
	}
	for i, aboveLeaves := 0, false; i < p.count() && err == nil; i++ {
		if to := p.child(i, from); !w.skipLeaves || !aboveLeaves {
			aboveLeaves, err = w.tree(to, use)
		} else if to.id < w.pages {
			err = w.claim(to.id, 0)
		}
	}
	return false, err
}

func (w *walk) claim(id, overflow uint64) error {
	for at := id; at <= id+overflow; at++ {
		if w.used[at] {
			return damagef("page %d is linked to twice", at)
		}
		w.used[at] = true
	}
	return nil
}

// bucket is a tree, or if it is small, a leaf within the page that names it.
type bucket struct {
	name   string
	root   uint64
	inline page
	offset uint64 // of inline
}

// buckets walks the top tree.
func (w *walk) buckets(root uint64) (found []bucket, err error) {
	_, err = w.tree(link{id: root, flags: bucketFlag}, func(leaf page, offset uint64) error {
		for i := range leaf.count() {
			if b, ok := parseBucket(leaf, i, offset); ok {
				found = append(found, b)
			} else if err := w.onDamage(damagef("bucket %.40q in page %d is malformed", leaf.key(i), leaf.id())); err != nil {
				return err
			}
		}
		return nil
	})
	return found, err
}

func parseBucket(leaf page, i int, offset uint64) (b bucket, ok bool) {
	value := leaf.value(i)
	if len(value) < bucketSize {
		return b, false
	}
	b = bucket{name: string(leaf.key(i)), root: order.Uint64(value)}
	if b.root != 0 {
		return b, len(value) == bucketSize
	}
	b.inline = value[bucketSize:]
	b.offset = offset + leaf.element(i).end() - uint64(len(b.inline))
	size, ok := b.inline.size()
	return b, ok && size == uint64(len(b.inline)) && b.inline.isLeaf() && b.inline.fits(link{})
}

func (w *walk) leaves(b bucket, use leafFunc) error {
	if b.inline != nil {
		return use(b.inline, b.offset)
	}
	_, err := w.tree(link{id: b.root}, use)
	return err
}

func (w *walk) all(root uint64) error {
	buckets, err := w.buckets(root)
	for i := 0; i < len(buckets) && err == nil; i++ {
		err = w.leaves(buckets[i], func(page, uint64) error { return nil })
	}
	return err
}

// CheckPages walks every page in use and the list of those that are not, and returns a [Damage] if bbolt could not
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
	w := newWalk(pageFile{file, m.pages})
	if err := w.all(m.root); err != nil {
		return err
	}
	return w.checkFreelist(m.freelist)
}

// checkWritable finds the damage that a commit would spread: a page that is in use but is, or would become, free. It
// reads only the branches, which are about a hundredth of the file, and ignores the damage that [Pages] will catch.
func checkWritable(file *os.File) error {
	m, _, err := newestMeta(file)
	if err != nil {
		return err
	}
	w := newWalk(pageFile{file, m.pages})
	w.skipLeaves, w.onDamage = true, unlessDamage
	if err := w.all(m.root); err != nil {
		return err
	}
	return w.checkFreelist(m.freelist)
}

func unlessDamage(err error) error {
	if errors.As(err, new(Damage)) {
		return nil
	}
	return err
}
