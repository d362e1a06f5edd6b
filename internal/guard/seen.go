package guard

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/agentlog/agentlog/internal/atomicfile"
	"github.com/agentlog/agentlog/internal/credential"
	"github.com/agentlog/agentlog/internal/observed"
	"github.com/agentlog/agentlog/internal/spelling"
)

// seenSecrets recognises the credentials that a session and its subagents have shown by their shape, when they come again
// without it. Each hook is a new process, so they are kept in a file, which has a salted hash of each and not its text.
// The file is no part of the log, so that a copy of the log gives nobody a way to test guesses.
type seenSecrets struct {
	Salt   [16]byte     `json:"salt"`
	Hashes []secretHash `json:"hashes"` // the oldest first

	// byBucket has the same hashes. With it, a search needs to hash a text in very few places.
	byBucket [1 << bucketBits][]secretHash
	changed  bool
}

type secretHash struct {
	Bucket uint16   `json:"bucket"`
	Size   uint16   `json:"size"`
	Sum    [16]byte `json:"sum"`
}

const (
	// maxSeen is how many credentials are remembered.
	maxSeen = 500
	// No credential that is known by its shape is shorter than minSecretSize. One that is longer than maxSecretSize is a
	// private key or a token, which keeps its shape.
	minSecretSize, maxSecretSize = 6, 1024
	// bucketBits is small, since a bucket tells that many bits about the start of its credential.
	bucketBits = 12
)

// loadSeen reads the file. One that is lost or broken is started again.
func loadSeen(path string) *seenSecrets {
	s := new(seenSecrets)
	if text, err := os.ReadFile(path); err != nil || json.Unmarshal(text, s) != nil {
		s.Hashes, s.changed = nil, true
		rand.Read(s.Salt[:])
	}
	s.Hashes = slices.DeleteFunc(s.Hashes, func(h secretHash) bool { return int(h.Bucket) >= len(s.byBucket) })
	for _, h := range s.Hashes {
		s.byBucket[h.Bucket] = append(s.byBucket[h.Bucket], h)
	}
	return s
}

// save writes the file if there is anything new for it.
func (s *seenSecrets) save(path string) error {
	if !s.changed {
		return nil
	}
	text, _ := json.Marshal(s) // It is plain data.
	if err := atomicfile.Write(path, text); err != nil {
		return fmt.Errorf("record the session's checksums of credentials: %w", err)
	}
	s.changed = false
	return nil
}

// checksum identifies texts that have not been masked. It goes into the log, beside their masked form, so it has the salt.
func (s *seenSecrets) checksum(texts ...string) string {
	return observed.Identity(append([]string{string(s.Salt[:])}, texts...)...)
}

// add remembers those of the credentials that cannot be taken for an ordinary word.
func (s *seenSecrets) add(secrets []string) {
	for _, secret := range secrets {
		if len(secret) < minSecretSize || len(secret) > maxSecretSize || !credential.IsDistinctive(secret) {
			continue
		}
		h := secretHash{s.bucket(secret), uint16(len(secret)), s.sum(secret)}
		if slices.Contains(s.byBucket[h.Bucket], h) {
			continue
		}
		s.Hashes, s.byBucket[h.Bucket], s.changed = append(s.Hashes, h), append(s.byBucket[h.Bucket], h), true
		if oldest := s.Hashes[0].Bucket; len(s.Hashes) > maxSeen {
			s.Hashes, s.byBucket[oldest] = s.Hashes[1:], s.byBucket[oldest][1:]
		}
	}
}

// in returns the remembered credentials that a text holds, also escaped or in base64.
func (s *seenSecrets) in(text string) (found []string) {
	if len(s.Hashes) == 0 || len(text) < minSecretSize {
		return nil
	}
	for _, reading := range spelling.Readings(text) {
		for rest := reading; len(rest) >= minSecretSize; rest = rest[1:] {
			for _, h := range s.byBucket[s.bucket(rest)] {
				if size := int(h.Size); size <= len(rest) && s.sum(rest[:size]) == h.Sum && !slices.Contains(found, rest[:size]) {
					found = append(found, rest[:size])
				}
			}
		}
	}
	return found
}

// bucket is a quick hash of a text's first minSecretSize bytes.
func (s *seenSecrets) bucket(text string) uint16 {
	var start uint64
	for i := range minSecretSize {
		start = start<<8 | uint64(text[i])
	}
	return uint16(start * (binary.LittleEndian.Uint64(s.Salt[:]) | 1) >> (64 - bucketBits))
}

func (s *seenSecrets) sum(text string) [16]byte {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], s.Salt[:]...), text...))
	return [16]byte(sum[:])
}
