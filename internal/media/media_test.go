package media_test

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/agentlog/agentlog/internal/media"
)

// picture is black on its left half, and white on its right.
func picture(width, height int) *image.Paletted {
	p := image.NewPaletted(image.Rect(0, 0, width, height), color.Palette{color.Black, color.White})
	for i := range p.Pix {
		p.Pix[i] = uint8(i % width * 2 / width)
	}
	return p
}

func asPNG(p image.Image) []byte {
	var out bytes.Buffer
	_ = png.Encode(&out, p) // a Buffer cannot fail
	return out.Bytes()
}

func asJPEG(p image.Image) []byte {
	var out bytes.Buffer
	_ = jpeg.Encode(&out, p, nil)
	return out.Bytes()
}

func noise(side int) image.Image {
	p := image.NewNRGBA(image.Rect(0, 0, side, side))
	_, _ = rand.NewChaCha8([32]byte{}).Read(p.Pix)
	return p
}

// withChunk puts a chunk after a PNG's header. Its checksum is off by so much.
func withChunk(file []byte, kind, data string, off uint32) []byte {
	const afterHeader = 33
	chunk := append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), kind+data...)
	chunk = binary.BigEndian.AppendUint32(chunk, crc32.ChecksumIEEE(chunk[4:])+off)
	return slices.Insert(slices.Clone(file), afterHeader, chunk...)
}

func webP(chunks string) []byte {
	return append(binary.LittleEndian.AppendUint32([]byte("RIFF"), uint32(4+len(chunks))), "WEBP"+chunks...)
}

var (
	smallPNG, smallJPEG = asPNG(picture(40, 20)), asJPEG(picture(40, 20))
	// onePixel is a lossless WebP whose five codes have one symbol each.
	onePixel = webP("VP8L\x08\x00\x00\x00\x2f\x00\x00\x00\x00\x88\x88\x08")
	animated = webP("VP8X\x0a\x00\x00\x00\x02\x00\x00\x00\x09\x00\x00\x09\x00\x00ANIM\x06\x00\x00\x00\x00\x00\x00\x00\x00\x00")
)

func fitted(t *testing.T, data []byte) media.Image {
	t.Helper()
	before := slices.Clone(data)
	got, err := media.FitImage(data)
	switch {
	case err != nil:
		t.Fatal(err)
	case !bytes.Equal(data, before):
		t.Error("the original was written to")
	case len(got.Data) > media.FittedSize(data):
		t.Errorf("it has %d bytes, and %d were promised", len(got.Data), media.FittedSize(data))
	case got.Changed == bytes.Equal(got.Data, data):
		t.Errorf("Changed is %t", got.Changed)
	}
	return got
}

func TestWhatBrowsersShowIsMended(t *testing.T) {
	noted := withChunk(smallPNG, "tEXt", "Title\x00Tea", 0)
	for name, c := range map[string]struct{ file, want []byte }{
		"a sound PNG":         {noted, noted},
		"a sound JPEG":        {smallJPEG, smallJPEG},
		"a sound WebP":        {onePixel, onePixel},
		"an animated WebP":    {animated, animated},
		"a bad checksum":      {withChunk(noted, "iCCP", "profile", 1), noted},
		"a misplaced chunk":   {withChunk(smallPNG, "tRNS", "x", 0), smallPNG},
		"bytes after a PNG":   {slices.Concat(smallPNG, []byte("\r\n")), smallPNG},
		"megabytes after it":  {slices.Concat(smallPNG, make([]byte, 5<<20)), smallPNG},
		"a PNG with no end":   {smallPNG[:len(smallPNG)-12], smallPNG},
		"a PNG's end is cut":  {smallPNG[:len(smallPNG)-3], smallPNG},
		"a JPEG with no end":  {smallJPEG[:len(smallJPEG)-2], smallJPEG},
		"bytes after a WebP":  {slices.Concat(onePixel, []byte("\n")), onePixel},
		"megabytes of a note": {withChunk(smallPNG, "tEXt", strings.Repeat("x", 5<<20), 0), asPNG(opaque(picture(40, 20)))},
	} {
		t.Run(name, func(t *testing.T) {
			if got := fitted(t, c.file); !bytes.Equal(got.Data, c.want) {
				t.Errorf("got %.200q, want %.200q", got.Data, c.want)
			}
		})
	}
}

// opaque is a picture in the form that encoding gives it.
func opaque(p image.Image) image.Image {
	copied := image.NewNRGBA(p.Bounds())
	for i := range len(copied.Pix) / 4 {
		x, y := i%p.Bounds().Dx(), i/p.Bounds().Dx()
		copied.Set(x, y, p.At(x, y))
	}
	return copied
}

func TestWhatIsTooLargeIsScaled(t *testing.T) {
	var moving bytes.Buffer
	_ = gif.EncodeAll(&moving, &gif.GIF{Image: []*image.Paletted{picture(40, 20), picture(40, 20)}, Delay: []int{1, 1}})
	// This EXIF segment says that the camera was turned by a quarter, so that the picture's left side is its top.
	const turned = "\xff\xe1\x00\x22Exif\x00\x00MM\x00\x2a\x00\x00\x00\x08\x00\x01\x01\x12\x00\x03\x00\x00\x00\x01\x00\x06\x00\x00\x00\x00\x00\x00"
	for name, c := range map[string]struct {
		file []byte
		kind string
		size image.Point
	}{
		"a screenshot":    {asPNG(picture(2560, 1440)), "image/png", image.Pt(2000, 1125)},
		"a line":          {asPNG(picture(9000, 1)), "image/png", image.Pt(2000, 1)},
		"a turned photo":  {slices.Insert(asJPEG(picture(4000, 200)), 2, []byte(turned)...), "image/jpeg", image.Pt(100, 2000)},
		"an animated GIF": {moving.Bytes(), "image/png", image.Pt(40, 20)},
	} {
		t.Run(name, func(t *testing.T) {
			got := fitted(t, c.file)
			pixels, format, err := image.Decode(bytes.NewReader(got.Data))
			if err != nil || got.Type != c.kind || "image/"+format != c.kind || pixels.Bounds().Size() != c.size {
				t.Fatalf("got %s scaled to %v, and %v", got.Type, got.To, err)
			}
			first, _, _, _ := pixels.At(0, 0).RGBA()
			last, _, _, _ := pixels.At(c.size.X-1, c.size.Y-1).RGBA()
			if first > 0x1000 || last < 0xf000 {
				t.Errorf("its corners are %x and %x, want black and white", first, last)
			}
		})
	}
	if got := fitted(t, asPNG(noise(1100))); got.Type != "image/jpeg" { // which has 4.8 MB
		t.Errorf("noise became %s", got.Type)
	}
}

func TestWhatCannotBeShownSaysWhy(t *testing.T) {
	flipped := slices.Clone(smallPNG)
	flipped[len(flipped)-20] ^= 1
	vast := slices.Clone(smallPNG)
	copy(vast[16:], "\x00\x00\x40\x00\x00\x00\x40\x00")
	binary.BigEndian.PutUint32(vast[29:], crc32.ChecksumIEEE(vast[12:29]))
	for want, files := range map[string][][]byte{
		"damaged":        {flipped, smallPNG[:len(smallPNG)-30], smallPNG[:8], smallJPEG[:len(smallJPEG)-20], onePixel[:22], animated[:34], []byte("GIF89a")},
		"16384 by 16384": {vast},
		"not a PNG":      {nil, []byte("hello")},
	} {
		for i, file := range files {
			if _, err := media.FitImage(file); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("file %d: got %v, want %q", i, err, want)
			}
		}
	}
}

func TestAnImageIsFittedOnce(t *testing.T) {
	file := asPNG(picture(2100, 10))
	if first, second := fitted(t, file), fitted(t, slices.Clone(file)); &first.Data[0] != &second.Data[0] {
		t.Error("it was encoded again")
	}
}

func TestPages(t *testing.T) {
	const tree = "1 0 obj <</Type/Pages/Kids[2 0 R 3 0 R]/Count 120>> endobj 2 0 obj << /Count 70 /Kids [4 0 R] /Type /Pages >> endobj\n"
	var packed bytes.Buffer
	stream := zlib.NewWriter(&packed)
	_, _ = stream.Write([]byte(tree))
	_ = stream.Close()
	for objects, want := range map[string]int{
		tree + "<</Type/Outlines/Count 900>>":                                             120,
		"<</Type/ObjStm/Filter/FlateDecode>>stream\r\n" + packed.String() + "\nendstream": 120,
		"<</Type/Pages/Kids[2 0 R]/Count 900 0 R>>":                                       1,
		"<</Type/ObjStm>>stream\njunk":                                                    1,
	} {
		if got := media.Pages([]byte("%PDF-1.7\n" + objects + "%%EOF")); got != want {
			t.Errorf("%q has %d pages, want %d", objects, got, want)
		}
	}
}

func FuzzFitImage(f *testing.F) {
	for _, file := range [][]byte{smallPNG, smallJPEG, onePixel, animated} {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := media.FitImage(data); err == nil {
			fitted(t, data)
		}
	})
}

// BenchmarkFitImage scales a screenshot of 2560 by 1440 with rows of marks like text, which is new each time.
func BenchmarkFitImage(b *testing.B) {
	screen, random := picture(2560, 1440), rand.New(rand.NewPCG(1, 2))
	for i := range screen.Pix {
		if i/2560%24 < 12 && random.IntN(8) == 0 {
			screen.Pix[i] ^= 1
		}
	}
	file := asPNG(opaque(screen))
	for n := uint32(0); b.Loop(); n++ {
		if _, err := media.FitImage(binary.BigEndian.AppendUint32(slices.Clip(file), n)); err != nil {
			b.Fatal(err)
		}
	}
}
