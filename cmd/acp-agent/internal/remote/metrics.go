package remote

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
)

// A Gauge is a current value for /metrics.
type Gauge struct {
	// Name is a whole Prometheus metric name, such as acp_agent_sessions.
	Name  string
	Help  string
	Value float64
}

type counters struct {
	accepted, failed, deadPeers               atomic.Int64
	refusedToken, refusedOrigin, refusedLimit atomic.Int64
}

// metrics renders the Prometheus text format.
func (l *Listener) metrics() []byte {
	var page metricsPage
	page.gauge(Gauge{"acp_agent_connections", "Open connections.", float64(l.connections())})
	page.gauge(Gauge{"acp_agent_max_connections", "The limit on open connections.", float64(l.limit)})
	page.counter("acp_agent_connections_total", "Connections accepted.", &l.counts.accepted)
	page.counter("acp_agent_failed_connections_total", "Connections that ended in an error.", &l.counts.failed)
	page.counter("acp_agent_dead_peers_total", "Connections dropped for not answering a ping.", &l.counts.deadPeers)

	const refused = "acp_agent_refused_total"
	page.describe(refused, "counter", "Requests refused, by reason.")
	page.sample(refused+`{reason="token"}`, float64(l.counts.refusedToken.Load()))
	page.sample(refused+`{reason="origin"}`, float64(l.counts.refusedOrigin.Load()))
	page.sample(refused+`{reason="limit"}`, float64(l.counts.refusedLimit.Load()))

	page.gauge(Gauge{"go_goroutines", "Goroutines that exist.", float64(runtime.NumGoroutine())})
	if l.gauges != nil {
		for _, gauge := range l.gauges() {
			page.gauge(gauge)
		}
	}
	return page.text
}

type metricsPage struct{ text []byte }

func (p *metricsPage) gauge(g Gauge) {
	p.describe(g.Name, "gauge", g.Help)
	p.sample(g.Name, g.Value)
}

func (p *metricsPage) counter(name, help string, count *atomic.Int64) {
	p.describe(name, "counter", help)
	p.sample(name, float64(count.Load()))
}

func (p *metricsPage) describe(name, kind, help string) {
	help = strings.ReplaceAll(strings.ReplaceAll(help, `\`, `\\`), "\n", `\n`)
	p.text = fmt.Appendf(p.text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, kind)
}

func (p *metricsPage) sample(series string, value float64) {
	p.text = fmt.Appendf(p.text, "%s %s\n", series, strconv.FormatFloat(value, 'f', -1, 64))
}
