package filelog

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/agentlog/agentlog/internal/sorting"
	"github.com/agentlog/agentlog/internal/storage"
	"github.com/agentlog/agentlog/internal/storage/runs"
)

// maxUnwritten is how many bytes of cached values may wait for a commit before they get one of their own.
const maxUnwritten = 4 << 20

// fileCache writes its values with the next commit of events, or on Close, so that it costs no sync.
type fileCache struct {
	file *File

	mu      sync.Mutex
	pending map[string]*cacheEntry
	size    int
}

type cacheEntry struct{ key, stored []byte }

func newCacheEntry(name, session string, value []byte) *cacheEntry {
	key := cacheKey(name, session)
	return &cacheEntry{key, withChecksum(key, runs.Compress(value))}
}

func (e *cacheEntry) session() string {
	c := runs.Cursor{Data: e.key}
	c.Sized()
	return string(c.Data)
}

// isOf reports whether the entry was made from a stream that an erasure replaces.
func (e *cacheEntry) isOf(replaced replacements) bool {
	_, is := replaced[e.session()]
	return is
}

// Cache implements [storage.Engine].
func (f *File) Cache() storage.Cache { return &f.cache }

// CacheGet implements [logrpc.Service].
func (f *File) CacheGet(ctx context.Context, name, session string) ([]byte, error) {
	return f.cache.get(ctx, name, session)
}

// CachePut implements [logrpc.Service].
func (f *File) CachePut(ctx context.Context, name, session string, value []byte) error {
	f.cache.Put(ctx, name, session, value)
	return nil
}

func cacheKey(name, session string) []byte {
	return append(runs.AppendSized(nil, []byte(name)), session...)
}

func (c *fileCache) Get(ctx context.Context, name, session string) []byte {
	value, _ := c.get(ctx, name, session) // an error is a miss
	return value
}

func (c *fileCache) get(ctx context.Context, name, session string) ([]byte, error) {
	key := cacheKey(name, session)
	c.mu.Lock()
	entry := c.pending[string(key)]
	c.mu.Unlock()
	if entry != nil {
		return entry.value(), nil
	}
	entry = &cacheEntry{key: key}
	err := c.file.view(ctx, func(s *store) error {
		if bucket := s.pages.Bucket(s.tx, bucketCache); bucket.Bucket != nil {
			if stored := bucket.Get(key); int64(len(stored)) < s.tx.Size() {
				entry.stored = bytes.Clone(stored)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return entry.value(), nil
}

func (e *cacheEntry) value() []byte {
	body, ok := verifyChecksum(e.key, e.stored)
	if !ok {
		return nil
	}
	value, _ := runs.Decompress(body) // an error is a miss
	return value
}

func (c *fileCache) Put(ctx context.Context, name, session string, value []byte) {
	if c.file.queue == nil || c.file.lifetime.Err() != nil || len(value) > storage.MaxEventSize {
		return
	}
	entry := newCacheEntry(name, session, value)
	c.mu.Lock()
	if c.pending == nil {
		c.pending = map[string]*cacheEntry{}
	}
	c.pending[string(entry.key)] = entry
	c.size += len(entry.stored)
	full := c.size > maxUnwritten
	c.mu.Unlock()
	if full {
		_ = c.file.submit(ctx, &appendRequest{}) // a failure shows in the next append
	}
}

// unwritten returns the entries to commit. They stay pending, so that Get still finds them during the commit.
func (c *fileCache) unwritten() []*cacheEntry {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.size = 0
	return slices.Collect(maps.Values(c.pending))
}

// forget drops the pending entries that were written, unless they have been replaced since.
func (c *fileCache) forget(written []*cacheEntry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entry := range written {
		if c.pending[string(entry.key)] == entry {
			delete(c.pending, string(entry.key))
		}
	}
}

// dropPending forgets the entries of the streams that an erasure has replaced. It needs c.mu to be held.
func (c *fileCache) dropPending(replaced replacements) {
	maps.DeleteFunc(c.pending, func(_ string, e *cacheEntry) bool { return e.isOf(replaced) })
}

// cachePage returns copies of the intact entries from a key on, and the key at which the next page begins, if any.
func (s *store) cachePage(from []byte) (page []*cacheEntry, next []byte) {
	bucket := s.pages.Bucket(s.tx, bucketCache)
	if bucket.Bucket == nil {
		return nil, nil
	}
	cursor := bucket.Cursor()
	for size := 0; size < draftCommitBytes; {
		key, stored := cursor.Seek(from)
		if bytes.Compare(key, from) < 0 || int64(len(key)+len(stored)) >= s.tx.Size() { // the end, or damage
			return page, nil
		}
		if _, intact := verifyChecksum(key, stored); intact {
			page = append(page, &cacheEntry{bytes.Clone(key), bytes.Clone(stored)})
		}
		from, size = append(bytes.Clone(key), 0), size+len(key)+len(stored)
	}
	return page, from
}

// putCached leaves out the entries of pruned sessions. Someone who read a session just before it was erased would
// otherwise bring its text back.
func (s *store) putCached(entries []*cacheEntry) error {
	if len(entries) == 0 {
		return nil
	}
	// bbolt splits nodes only at commit, so keys in random order would make a large batch quadratic.
	sorting.Func(entries, func(a, b *cacheEntry) int { return bytes.Compare(a.key, b.key) })
	_, err := s.tx.CreateBucketIfNotExists(bucketCache)
	bucket := s.pages.Bucket(s.tx, bucketCache)
	for i := 0; i < len(entries) && err == nil; i++ {
		if s.names.Get([]byte(storage.TombstoneID(entries[i].session()))) == nil {
			err = bucket.Put(entries[i].key, entries[i].stored)
		}
	}
	return err
}
