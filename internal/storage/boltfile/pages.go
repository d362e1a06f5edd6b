package boltfile

import (
	"bytes"
	"os"
	"slices"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"
)

// Pages checks each page of a file just before bbolt first comes to it, so that opening costs the same at any size.
// Unchecked, a cycle of links overflows the stack, a wrong count hides keys, and a wrong length frees pages that are in
// use.
//
// It follows the trees as they were when the file was opened. bbolt copies on write, so a page that no key has led to
// is still in its place, and any newer one is bbolt's own work. That holds as long as no key is deleted.
type Pages struct {
	pageFile
	free  []uint64
	trees map[string]*tree // of the buckets that are not inline
}

// newPages prepares to check the pages of one commit. The caller must hold the file's lock.
func newPages(file *os.File, m meta) (*Pages, error) {
	p := &Pages{pageFile: pageFile{file, m.pages}, trees: map[string]*tree{}}
	p.free, _, _ = p.freelist(m.freelist) // a reader can do without, and a writer has checked it
	buckets, err := newWalk(p.pageFile).buckets(m.root)
	for _, b := range buckets {
		if b.inline == nil {
			p.trees[b.name] = newTree(p, b.root)
		}
	}
	return p, err
}

// Bucket wraps a bbolt bucket, which is nil if it does not exist. At a bad page its methods panic with a [Damage],
// which [Guard] turns into an error.
type Bucket struct {
	*bolt.Bucket
	tree *tree
}

// Bucket returns a bucket of a transaction on the file.
func (p *Pages) Bucket(tx *bolt.Tx, name []byte) Bucket {
	return Bucket{tx.Bucket(name), p.trees[string(name)]}
}

// Get returns a key's value, or nil.
func (b Bucket) Get(key []byte) []byte {
	b.tree.checkPath(upTo(key))
	return b.Bucket.Get(key)
}

// Put sets a key's value.
func (b Bucket) Put(key, value []byte) error {
	b.tree.checkPath(upTo(key))
	return b.Bucket.Put(key, value)
}

// Pair is a key and its value.
type Pair struct{ Key, Value []byte }

// Cursor wraps a bbolt cursor, and checks pages before it moves to them. Each move returns a nil key past either end of
// the bucket.
type Cursor struct {
	cursor *bolt.Cursor
	tree   *tree
	key    []byte
	leaf   link // the leaf that holds the current key
}

// Cursor returns a cursor that is not yet positioned.
func (b Bucket) Cursor() *Cursor { return &Cursor{cursor: b.Bucket.Cursor(), tree: b.tree} }

// Last moves to the last key.
func (c *Cursor) Last() (key, value []byte) {
	c.leaf = c.tree.checkPath(func([]byte) bool { return true })
	c.key, value = c.cursor.Last()
	return c.key, value
}

// Seek moves to a key, or to the one after it.
func (c *Cursor) Seek(sought []byte) (key, value []byte) {
	if c.leaf = c.tree.checkPath(upTo(sought)); c.leaf.limit != nil {
		c.tree.checkPath(upTo(c.leaf.limit))
	}
	c.key, value = c.cursor.Seek(sought)
	return c.key, value
}

// Prev moves to the key before.
func (c *Cursor) Prev() (key, value []byte) {
	if start := c.leaf.first; start != nil && bytes.Compare(c.key, start) <= 0 {
		c.leaf = c.tree.checkPath(func(first []byte) bool { return bytes.Compare(first, start) < 0 })
	}
	c.key, value = c.cursor.Prev()
	return c.key, value
}

// Around returns the pairs between which a search for a key ends.
func (b Bucket) Around(key []byte) (before, after Pair) {
	c := b.Cursor()
	if after.Key, after.Value = c.Seek(key); after.Key == nil {
		before.Key, before.Value = c.Last()
	} else {
		before.Key, before.Value = c.Prev()
	}
	return before, after
}

func upTo(key []byte) func([]byte) bool {
	return func(first []byte) bool { return bytes.Compare(first, key) <= 0 }
}

// tree is the part of a bucket's pages that has been checked so far.
type tree struct {
	pages   *Pages
	rootID  uint64
	badRoot error
	root    atomic.Pointer[node]
	height  atomic.Int64 // the same at every leaf; 0 until the first leaf is reached
}

// newTree checks the root at once. No branch vouches for the root's keys, so a wrong page that is reused later would be
// accepted.
func newTree(pages *Pages, rootID uint64) *tree {
	t := &tree{pages: pages, rootID: rootID}
	root, err := t.load(link{id: rootID})
	t.root.Store(root)
	t.badRoot = err
	return t
}

// node is a checked branch, or checkedLeaf.
type node struct {
	branch   page
	children []atomic.Pointer[node]
}

var checkedLeaf = new(node)

// checkPath checks the pages on the way to the last leaf whose first key passes, and returns the link to that leaf.
func (t *tree) checkPath(passes func(first []byte) bool) link {
	if t == nil {
		return link{}
	}
	if t.badRoot != nil {
		panic(Damage(t.badRoot.Error()))
	}
	for slot, at := &t.root, (link{id: t.rootID}); ; {
		if slot.Load() == nil {
			n, err := t.load(at)
			if err != nil {
				panic(Damage(err.Error()))
			}
			slot.CompareAndSwap(nil, n)
		}
		n := slot.Load()
		if n == checkedLeaf {
			return at
		}
		i := n.branch.lastWhere(passes)
		slot, at = &n.children[i], n.branch.child(i, at)
	}
}

func (t *tree) load(from link) (*node, error) {
	if _, free := slices.BinarySearch(t.pages.free, from.id); free { // it may be an older copy of the right page
		return nil, usedAndFree(from.id)
	}
	var buffer [pageSize]byte // Most pages are leaves, which are not kept.
	p, err := t.pages.readIn(buffer[:], from)
	if err != nil {
		return nil, err
	}
	if !p.isLeaf() {
		return &node{slices.Clone(p), make([]atomic.Pointer[node], p.count())}, nil
	}
	if height := int64(from.depth + 1); !t.height.CompareAndSwap(0, height) && t.height.Load() != height {
		return nil, damagef("page %d is at another depth than the other leaves", from.id)
	}
	return checkedLeaf, nil
}
