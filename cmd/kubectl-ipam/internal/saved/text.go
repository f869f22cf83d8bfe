package saved

import (
	"bufio"
	"bytes"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"
)

// ReadText returns a file as UTF-8, or ErrTooLarge if that is more than limit bytes.
// It goes by the byte order mark, as kubectl does.
func ReadText(r io.Reader, limit int64) ([]byte, error) {
	in := bufio.NewReader(r)
	decoder := unicode.BOMOverride(unicode.UTF8.NewDecoder())
	// BOMOverride knows no UTF-32.
	if mark, _ := in.Peek(4); string(mark) == "\xff\xfe\x00\x00" || string(mark) == "\x00\x00\xfe\xff" {
		decoder = utf32.UTF32(utf32.BigEndian, utf32.ExpectBOM).NewDecoder()
	}
	switch text, err := io.ReadAll(io.LimitReader(transform.NewReader(in, decoder), limit+1)); {
	case err != nil:
		return nil, fmt.Errorf("the read failed: %w", err)
	case bytes.IndexByte(text, 0) >= 0:
		return nil, ErrEncoding
	case int64(len(text)) > limit:
		return nil, ErrTooLarge
	default:
		return text, nil
	}
}
