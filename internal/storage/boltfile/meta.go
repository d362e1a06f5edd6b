package boltfile

import (
	"errors"
	"hash/fnv"
	"io"
	"os"
)

const (
	magic    = 0xED0CDAED
	metaSize = 64
)

// SniffLen is how many leading bytes [Sniff] needs.
const SniffLen = pageSize + headerSize + 4

// Sniff reports whether a file's first bytes are those of a bbolt file, by either of its meta pages.
func Sniff(head []byte) bool {
	hasMagic := func(at int) bool { return len(head) >= at+4 && order.Uint32(head[at:]) == magic }
	return hasMagic(headerSize) || hasMagic(pageSize+headerSize)
}

type meta struct{ root, freelist, pages, txid uint64 }

// newestMeta returns the later of the valid meta pages, and whether the other is bad. For a truncated file it returns
// both the page and an error.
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
		m := meta{root: order.Uint64(raw[16:]), freelist: order.Uint64(raw[32:]), pages: order.Uint64(raw[40:]), txid: order.Uint64(raw[48:])}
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
		return newest, torn, damagef("the file is cut short: it has %d of its %d bytes", info.Size(), newest.pages*pageSize)
	}
	return newest, torn, nil
}
