package endpoint

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// decoders has a reader for each content encoding that can be undone. None of them reads ahead of what it is asked for.
var decoders = map[string]func(io.Reader) (io.ReadCloser, error){
	"":         readPlain,
	"identity": readPlain,
	"gzip":     readGzip,
	"x-gzip":   readGzip,
	"deflate":  zlib.NewReader,
	"zstd":     readZstd,
}

func readPlain(from io.Reader) (io.ReadCloser, error) { return io.NopCloser(from), nil }

func readGzip(from io.Reader) (io.ReadCloser, error) {
	reader, err := gzip.NewReader(from)
	if err != nil {
		return nil, err
	}
	reader.Multistream(false)
	return reader, nil
}

func readZstd(from io.Reader) (io.ReadCloser, error) {
	reader, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxBody))
	if err != nil {
		return nil, err
	}
	return reader.IOReadCloser(), nil
}

// CanDecode reports whether a content encoding can be undone.
func CanDecode(encoding string) bool {
	return decoders[strings.ToLower(strings.TrimSpace(encoding))] != nil
}

// Decoded undoes the content encoding that a header names. Closing the result does not close body.
func Decoded(header http.Header, body io.Reader) (io.ReadCloser, error) {
	encoding := strings.ToLower(strings.Join(header.Values("Content-Encoding"), ","))
	if decoders[encoding] == nil {
		return nil, fmt.Errorf("the content encoding %.40q is not supported", encoding)
	}
	return decoders[encoding](body)
}

// Decompress is [Decoded] for a whole body, which may have limit bytes both before and after.
func Decompress(header http.Header, body []byte, limit int) ([]byte, error) {
	if len(body) <= limit && header.Get("Content-Encoding") != "" {
		decoded, err := Decoded(header, bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		defer decoded.Close()
		if body, err = io.ReadAll(io.LimitReader(decoded, int64(limit)+1)); err != nil {
			return nil, err
		}
	}
	if len(body) > limit {
		return nil, fmt.Errorf("the body is over %d MiB", limit>>20)
	}
	return body, nil
}
