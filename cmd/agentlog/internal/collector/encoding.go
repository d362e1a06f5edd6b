package collector

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"strings"

	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"

	// maxBatchSize and maxAnswerSize bound a request and its response, in bytes before compression.
	maxBatchSize, maxAnswerSize = 64 << 20, 4 << 20
)

// encode returns the body and the header of the request for a batch. The batch is a TracesData or a MetricsData, each of
// which is encoded like the export request of its signal.
func (c *client) encode(batch proto.Message) (body []byte, header http.Header, err error) {
	header = http.Header{"User-Agent": {"agentlog"}}
	maps.Copy(header, c.header)
	if spans, ok := batch.(*tracepb.TracesData); ok && c.options.json {
		header.Set("Content-Type", jsonType)
		body, err = marshalJSON(spans)
	} else {
		header.Set("Content-Type", protobufType)
		body, err = proto.Marshal(batch)
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("failed to marshal request body: %w", err)
	case len(body) > maxBatchSize:
		return nil, nil, fmt.Errorf("request body too large: exceeded %d bytes", maxBatchSize)
	case !c.options.gzip:
		return body, header, nil
	}
	header.Set("Content-Encoding", "gzip")
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err = writer.Write(body)
	err = errors.Join(err, writer.Close())
	return compressed.Bytes(), header, err
}

// marshalJSON writes OTLP's JSON. That is protobuf's JSON, except that enums are numbers and ids are in hexadecimal.
// It overwrites the ids in the batch.
func marshalJSON(batch *tracepb.TracesData) ([]byte, error) {
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				span.TraceId, span.SpanId, span.ParentSpanId = asHex(span.TraceId), asHex(span.SpanId), asHex(span.ParentSpanId)
			}
		}
	}
	return protojson.MarshalOptions{UseEnumNumbers: true}.Marshal(batch)
}

// asHex returns the bytes whose base64, which is what protojson writes, reads as the id in hexadecimal. Such bytes exist
// because every hexadecimal digit is also a digit of base64, and an id has 16 or 32 of them.
func asHex(id []byte) []byte {
	disguised, _ := base64.StdEncoding.DecodeString(fmt.Sprintf("%X", id))
	return disguised
}

// readAnswer returns the body of a collector's response.
func readAnswer(response *http.Response) (answer []byte, err error) {
	var body io.Reader = response.Body
	// net/http has already decompressed the body, unless the user's headers include Accept-Encoding.
	if strings.EqualFold(response.Header.Get("Content-Encoding"), "gzip") {
		if body, err = gzip.NewReader(body); err != nil {
			return nil, err
		}
	}
	answer, err = io.ReadAll(io.LimitReader(body, maxAnswerSize+1))
	if len(answer) > maxAnswerSize {
		return nil, fmt.Errorf("response body too large: exceeded %d bytes", maxAnswerSize)
	}
	return answer, err
}

// rejectionIn returns an error if a successful response says that the collector took only part of a batch, or if it is
// a web page, which the SDK would accept. The responses for both signals are encoded alike in protobuf.
func (c *client) rejectionIn(answer []byte, contentType string) (err error) {
	var response collectorpb.ExportTraceServiceResponse
	switch mediaType, _, _ := mime.ParseMediaType(contentType); {
	case len(answer) == 0:
	case mediaType == "text/html":
		return errors.New("it answered with a web page (text/html), as a sign-in page does; check the URL and " + variablePrefix + "HEADERS")
	case mediaType == protobufType:
		err = proto.Unmarshal(answer, &response)
	case mediaType == jsonType && c.signal == traces:
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(answer, &response)
	}
	rejected, message := response.GetPartialSuccess().GetRejectedSpans(), response.GetPartialSuccess().GetErrorMessage()
	if err != nil || rejected == 0 && message == "" {
		return err
	}
	items := "spans"
	if c.signal == metrics {
		items = "metric data points"
	}
	return fmt.Errorf("OTLP partial success: %s (%d %s rejected)", cmp.Or(message, "empty message"), rejected, items)
}
