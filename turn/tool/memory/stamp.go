package memory

import (
	"fmt"
	"hash/crc32"
	"net/url"
	"strings"
	"time"

	"github.com/acpagent/acp-agent/history"
	"github.com/acpagent/acp-agent/turn"
)

const stampOpening = " <!-- learned "

// stamp says where an entry came from. It ends the entry's line, as a comment:
//
//	<!-- learned 2026-03-01 background_review SESSION 1c291ca3 -->
//
// An entry that was written by hand has the zero stamp.
type stamp struct {
	date    string
	origin  history.Origin
	session string
	// checksum is that of the entry's text, and so shows a later edit.
	checksum string
}

func newStamp(run *turn.Run, text string) stamp {
	return stamp{time.Now().Format(time.DateOnly), run.Origin(), url.PathEscape(run.SessionID()), checksum(text)}
}

func checksum(text string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(text))) }

func (s stamp) comment() string {
	return fmt.Sprintf("%s%s %s %s %s %s", stampOpening, s.date, s.origin, s.session, s.checksum, commentEnd)
}

// cutStamp returns text without its stamp, and the stamp.
func cutStamp(text string) (string, stamp) {
	before, rest, _ := strings.Cut(text, stampOpening)
	inside, after, closed := strings.Cut(rest, commentEnd)
	fields := strings.Fields(inside)
	if !closed || len(fields) != 4 || len(fields[3]) != len(checksum("")) {
		return text, stamp{}
	}
	return before + after, stamp{fields[0], history.Origin(fields[1]), fields[2], fields[3]}
}

// provenance is the entry's stamp in words.
func (e entry) provenance() string {
	if e.stamp == (stamp{}) {
		return "written by hand"
	}
	source := "a live turn"
	switch e.stamp.origin {
	case history.OriginReview:
		source = "a review"
	case history.OriginSubagent:
		source = "a subagent"
	default:
	}
	words := fmt.Sprintf("%s, %s of session %s", e.stamp.date, source, e.stamp.session)
	if e.stamp.checksum != checksum(e.text) {
		words += ", edited by hand since"
	}
	return words
}
