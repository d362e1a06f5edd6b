// Package media keeps images and PDFs within what model APIs accept. [FitImage] repairs and scales an image, and [Pages]
// counts the pages of a PDF. Both cache their results, because every request of a session repeats the earlier files.
package media

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"net/http"

	"github.com/disintegration/imaging"
	_ "golang.org/x/image/webp" // for image.Decode; imaging brings the other formats
)

const (
	// MaxImageSize is the largest file that is read as an image. It fits in a tool's result.
	MaxImageSize = 30 << 20
	// maxPixels and maxReadSide bound the memory that decoding and scaling take.
	maxPixels, maxReadSide = 64 << 20, 1 << 16

	// maxSide is Anthropic's limit in a request of more than 20 images. It is applied to every image, so that none has
	// to change when the 21st comes. Other providers scale an image to about this size themselves.
	maxSide = 2000
	// maxSentSize is 5 MiB once encoded in base64.
	maxSentSize = 5 << 20 / 4 * 3
	// An image that is encoded anew may take twice the bytes that it did, since scaled text compresses worse, but
	// stays within these bounds.
	minEncodedSize, maxEncodedSize = 512 << 10, 1536 << 10
)

// Image is an image in a form that every model API takes.
type Image struct {
	Type string
	Data []byte
	// Changed is set unless Data is the original.
	Changed bool
	// From and To are the sizes before and after scaling. They are zero if it was not scaled.
	From, To image.Point
}

// ImageType returns the MIME type of the image that data is the start of, or "" if it is none that models take.
func ImageType(data []byte) string {
	switch mime := http.DetectContentType(data); mime {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return mime
	}
	return ""
}

// FitImage repairs and scales an image as far as that is needed, or says why it cannot be shown to a model.
// The same bytes always give the same result, which the caller must not change.
func FitImage(data []byte) (Image, error) {
	switch {
	case ImageType(data) == "":
		return Image{}, errors.New("it is not a PNG, JPEG, GIF or WebP image")
	case len(data) > MaxImageSize:
		return Image{}, fmt.Errorf("the image is over the limit of %d MiB", MaxImageSize>>20)
	}
	return images.fit(data)
}

// FittedSize returns an upper bound on the size of what [FitImage] returns for data. It reads only the image's header.
func FittedSize(data []byte) int {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err == nil && canSendUnchanged(config, format) && len(data) <= maxSentSize {
		return min(len(data)+len(pngEnd), maxSentSize) // a repair may add an end
	}
	return min(max(2*len(data), minEncodedSize), maxEncodedSize)
}

// canSendUnchanged reports whether an image needs no scaling or conversion. A GIF always does, because OpenAI refuses
// one that is animated.
func canSendUnchanged(config image.Config, format string) bool {
	return max(config.Width, config.Height) <= maxSide && format != "gif"
}

// fit uses the first repair candidate that can be decoded.
func fit(data []byte) (fitted Image, err error) {
	limit := FittedSize(data)
	for candidate := range repairCandidates(data) {
		var failure error
		if fitted, failure = fitCandidate(candidate, limit); failure == nil {
			fitted.Changed = !bytes.Equal(fitted.Data, data)
			return fitted, nil
		}
		err = cmp.Or(err, failure)
	}
	return Image{}, err
}

func fitCandidate(data []byte, limit int) (Image, error) {
	config, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return Image{}, damaged(err)
	}
	if config.Width < 1 || config.Height < 1 {
		return Image{}, damaged(errors.New("it has no pixels"))
	}
	if max(config.Width, config.Height) > maxReadSide || int64(config.Width)*int64(config.Height) > maxPixels {
		return Image{}, fmt.Errorf("the image is %d by %d pixels, and the limits are %d a side and %d in all",
			config.Width, config.Height, maxReadSide, maxPixels)
	}
	unchanged := canSendUnchanged(config, format) && len(data) <= limit
	if isAnimatedWebP(data) { // there is no decoder for it
		if !unchanged {
			return Image{}, errors.New("the image is too large, and an animated WebP cannot be scaled")
		}
		return Image{Type: ImageType(data), Data: data}, nil
	}
	// Encoding loses the EXIF orientation, so the pixels are rotated instead.
	pixels, err := imaging.Decode(bytes.NewReader(data), imaging.AutoOrientation(!unchanged))
	switch {
	case err != nil:
		return Image{}, damaged(err)
	case unchanged:
		return Image{Type: ImageType(data), Data: data}, nil
	}
	return shrink(pixels, format == "jpeg", limit), nil
}

func damaged(why error) error { return fmt.Errorf("the image is damaged: %w", why) }

// shrink encodes an image within maxSide and within limit bytes. It gives up pixels only when a lower quality is not
// enough. The loop ends because any image of a few hundred pixels a side is within minEncodedSize.
func shrink(pixels image.Image, photo bool, limit int) Image {
	from := pixels.Bounds().Size()
	for side := min(max(from.X, from.Y), maxSide); ; side = side * 7 / 8 {
		scaled := scale(pixels, side)
		if data := encode(scaled, photo, limit); data != nil {
			fitted := Image{Type: ImageType(data), Data: data}
			if to := scaled.Bounds().Size(); to != from {
				fitted.From, fitted.To = from, to
			}
			return fitted
		}
		photo = true // so that no more time goes on PNG
	}
}

// encode returns nil if it cannot keep within limit bytes. It prefers PNG, which keeps text sharp, unless the image is a photo.
func encode(pixels image.Image, photo bool, limit int) []byte {
	var out bytes.Buffer
	if !photo && png.Encode(&out, pixels) == nil && out.Len() <= limit {
		return out.Bytes()
	}
	size := pixels.Bounds().Size()
	onWhite := imaging.Overlay(imaging.New(size.X, size.Y, color.White), pixels, image.Point{}, 1) // JPEG has no transparency
	opaque := &image.RGBA{Pix: onWhite.Pix, Stride: onWhite.Stride, Rect: onWhite.Rect}            // the encoder is quickest with this type
	for _, quality := range []int{85, 65, 45} {
		if out.Reset(); jpeg.Encode(&out, opaque, &jpeg.Options{Quality: quality}) == nil && out.Len() <= limit {
			return out.Bytes()
		}
	}
	return nil
}

// scale resizes an image so that its longer side has the given length.
func scale(pixels image.Image, side int) image.Image {
	if size := pixels.Bounds().Size(); size.X < size.Y {
		return imaging.Resize(pixels, 0, side, imaging.CatmullRom)
	}
	return imaging.Resize(pixels, side, 0, imaging.CatmullRom)
}
