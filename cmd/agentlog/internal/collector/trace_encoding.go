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

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	collectorpb "go.opentelemetry.io/proto/slim/otlp/collector/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

const (
	protobufType = "application/x-protobuf"
	jsonType     = "application/json"

	// maxBatchSize and maxAnswerSize bound a request and its response, in bytes before compression.
	maxBatchSize, maxAnswerSize = 64 << 20, 4 << 20
)

// encode returns the body and the header of the request that exports some spans.
func (c *traceClient) encode(spans []*tracepb.ResourceSpans) (body []byte, header http.Header, err error) {
	header = http.Header{"User-Agent": {"OTel OTLP Exporter Go/" + otlptrace.Version()}}
	maps.Copy(header, c.header)
	// TracesData is encoded like an ExportTraceServiceRequest, whose own package imports gRPC.
	batch := &tracepb.TracesData{ResourceSpans: spans}
	if c.options.json {
		header.Set("Content-Type", jsonType)
		body, err = marshalJSON(batch)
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
func marshalJSON(batch *tracepb.TracesData) ([]byte, error) {
	batch = proto.CloneOf(batch)
	for _, resource := range batch.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, span := range scope.Spans {
				span.TraceId, span.SpanId, span.ParentSpanId = asHex(span.TraceId), asHex(span.SpanId), asHex(span.ParentSpanId)
				for _, link := range span.Links {
					link.TraceId, link.SpanId = asHex(link.TraceId), asHex(link.SpanId)
				}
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

// rejectionIn returns an error if a successful response says that the collector took only some of the spans.
func rejectionIn(answer []byte, contentType string) (err error) {
	var response collectorpb.ExportTraceServiceResponse
	switch mediaType, _, _ := mime.ParseMediaType(contentType); {
	case len(answer) == 0:
	case mediaType == protobufType:
		err = proto.Unmarshal(answer, &response)
	case mediaType == jsonType:
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(answer, &response)
	}
	rejected, message := response.GetPartialSuccess().GetRejectedSpans(), response.GetPartialSuccess().GetErrorMessage()
	if err != nil || rejected == 0 && message == "" {
		return err
	}
	return fmt.Errorf("OTLP partial success: %s (%d spans rejected)", cmp.Or(message, "empty message"), rejected)
}
