package media

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"
)

const (
	pngStart = "\x89PNG\r\n\x1a\n"
	pngEnd   = "\x00\x00\x00\x00IEND\xae\x42\x60\x82"
	jpegEnd  = "\xff\xd9"
)

// repairCandidates yields one or more forms of an image file, the least changed first. They repair the faults in the
// container that browsers overlook and strict decoders do not. Missing or damaged pixels are not repaired.
func repairCandidates(data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		switch ImageType(data) {
		case "image/png":
			_ = yield(repairPNG(data, true)) && yield(repairPNG(data, false))
		case "image/jpeg":
			_ = yield(data) && yield(slices.Concat(data, []byte(jpegEnd)))
		case "image/webp":
			yield(data[:min(webPSize(data), int64(len(data)))])
		default:
			yield(data)
		}
	}
}

// repairPNG adds a proper end to a PNG, and removes its optional chunks. If keepOptional is set, it removes only those
// whose checksums are wrong.
func repairPNG(data []byte, keepOptional bool) []byte {
	const framing = 12 // a chunk's length, type and checksum
	repaired := append(make([]byte, 0, len(data)+len(pngEnd)), pngStart...)
	for rest := data[len(pngStart):]; len(rest) >= framing && string(rest[4:8]) != "IEND"; {
		size := framing + int64(binary.BigEndian.Uint32(rest))
		if size > int64(len(rest)) {
			break
		}
		chunk := rest[:size]
		required := chunk[4]&0x20 == 0 // its type begins with a capital
		if required || keepOptional && crc32.ChecksumIEEE(chunk[4:size-4]) == binary.BigEndian.Uint32(chunk[size-4:]) {
			repaired = append(repaired, chunk...)
		}
		rest = rest[size:]
	}
	return append(repaired, pngEnd...)
}

// webPSize is the length that a WebP file's header gives.
func webPSize(data []byte) int64 { return 8 + int64(binary.LittleEndian.Uint32(data[4:])) }

// isAnimatedWebP is false for a file that is cut short, which is left for the decoder to refuse.
func isAnimatedWebP(data []byte) bool {
	const flags, animated = 20, 1 << 1
	return len(data) > flags && bytes.HasPrefix(data[8:], []byte("WEBPVP8X")) && data[flags]&animated != 0 && webPSize(data) == int64(len(data))
}
