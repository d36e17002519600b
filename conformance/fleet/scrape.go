package fleet

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// maxPage bounds what is read from a monitor port.
const maxPage = 16 << 20

type metrics struct {
	liveHeap   int64
	goroutines int
}

// scrape reads a daemon's metrics, after a collection if one is wanted.
func scrape(ctx context.Context, addr string, collect bool) (metrics, error) {
	if collect {
		// As text, the profile needs no compressor, whose memory would count as the daemon's.
		if _, err := getAndHangUp(ctx, addr, "/debug/pprof/heap?gc=1&debug=1"); err != nil {
			return metrics{}, err
		}
	}
	page, err := getAndHangUp(ctx, addr, "/metrics")
	if err != nil {
		return metrics{}, err
	}
	heap, heapErr := gauge(page, "go_gc_heap_live_bytes")
	goroutines, err := gauge(page, "go_goroutines")
	return metrics{int64(heap), int(goroutines)}, errors.Join(heapErr, err)
}

func gauge(page, name string) (float64, error) {
	for line := range strings.Lines(page) {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			return strconv.ParseFloat(strings.TrimSpace(value), 64)
		}
	}
	return 0, fmt.Errorf("the metrics lack %s", name)
}

// getAndHangUp returns only when the server has closed its end, which an
// http.Client does not wait for, so no count of descriptors sees the connection.
func getAndHangUp(ctx context.Context, addr, path string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: close\r\n\r\n", path, addr); err != nil {
		return "", err
	}
	raw, err := io.ReadAll(io.LimitReader(conn, maxPage))
	if err != nil {
		return "", err
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(raw)), nil)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s gave %s: %.200s", path, response.Status, body)
	}
	return string(body), err
}
