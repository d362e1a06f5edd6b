package media

import (
	"bytes"
	"crypto/sha256"
	"sync"

	"github.com/agentlog/agentlog/internal/lru"
)

const (
	maxCached = 4096
	// maxCachedBytes holds the changed images of about ten of the largest requests.
	maxCachedBytes = 256 << 20
)

type digest = [sha256.Size]byte

var images = &imageCache{results: lru.New[digest, fitResult](maxCached)}

// imageCache saves decoding a session's images again for each request.
type imageCache struct {
	results *lru.Cache[digest, fitResult]
	// fitting lets one image be decoded at a time, since the largest takes hundreds of megabytes. It also guards size.
	fitting sync.Mutex
	size    int
}

// fitResult holds the bytes of an image only if they were changed.
type fitResult struct {
	image Image
	err   error
}

func (c *imageCache) fit(data []byte) (Image, error) {
	key := sha256.Sum256(data)
	r, known := c.results.Get(key)
	if !known {
		r = c.add(key, data)
	}
	if r.err == nil && !r.image.Changed {
		r.image.Data = data
	}
	return r.image, r.err
}

func (c *imageCache) add(key digest, data []byte) fitResult {
	c.fitting.Lock()
	defer c.fitting.Unlock()
	r, known := c.results.Get(key)
	if known { // another caller was first
		return r
	}
	r.image, r.err = fit(data)
	if r.image.Changed {
		r.image.Data = bytes.Clone(r.image.Data) // it may be a small part of a large buffer
	} else {
		r.image.Data = nil
	}
	for c.size += len(r.image.Data); c.results.Len() == maxCached || c.size > maxCachedBytes && c.results.Len() > 0; {
		oldest, _ := c.results.RemoveOldest()
		c.size -= len(oldest.image.Data)
	}
	c.results.Add(key, r)
	return r
}
