package media

import (
	"bytes"
	"compress/zlib"
	"crypto/sha256"
	"io"
	"regexp"
	"strconv"

	"github.com/agentlog/agentlog/internal/lru"
)

// maxInflated bounds how much of a PDF's compressed objects is read, and maxStreams how many streams of them.
const maxInflated, maxStreams = 32 << 20, 4096

var (
	pageCounts = lru.New[digest, int](maxCached)
	countEntry = regexp.MustCompile(`/Count\s+(\d{1,9})(\s+\d+\s+R)?`)
)

// Pages counts the pages of a PDF, by the largest count in its tree of pages. It is 1 if none can be found.
func Pages(pdf []byte) int {
	key := sha256.Sum256(pdf)
	pages, known := pageCounts.Get(key)
	if !known {
		pages = max(largestCount(pdf), largestCount(compressedObjects(pdf)), 1)
		pageCounts.Add(key, pages)
	}
	return pages
}

// largestCount looks at the dictionaries that have both /Kids and /Count, which only nodes of the page tree do.
func largestCount(objects []byte) (largest int) {
	for piece := range bytes.SplitSeq(objects, []byte(">>")) {
		dictionary := piece[bytes.LastIndex(piece, []byte("<<"))+1:]
		if !bytes.Contains(dictionary, []byte("/Kids")) {
			continue
		}
		if entry := countEntry.FindSubmatch(dictionary); entry != nil && entry[2] == nil { // entry[2] marks a reference, not a count
			count, _ := strconv.Atoi(string(entry[1])) // it is at most nine digits
			largest = max(largest, count)
		}
	}
	return largest
}

// compressedObjects joins the object streams, in which most PDFs since version 1.5 keep their dictionaries.
func compressedObjects(pdf []byte) []byte {
	var objects bytes.Buffer
	for range maxStreams {
		_, pdf, _ = bytes.Cut(pdf, []byte("/ObjStm"))
		var found bool
		if _, pdf, found = bytes.Cut(pdf, []byte("stream")); !found {
			break
		}
		if stream, err := zlib.NewReader(bytes.NewReader(bytes.TrimLeft(pdf, "\r\n"))); err == nil {
			_, _ = io.CopyN(&objects, stream, int64(maxInflated-objects.Len())) // what was read before an error counts too
		}
	}
	return objects.Bytes()
}
