package sample

import (
	"fmt"
	"net/http"
)

const (
	poolTimeoutMillis = 3000
	goodVersion       = "2.13.4"
	badVersion        = "2.14.0"
)

// Times in the apps' formats are in milliseconds after the shop's now. Requests
// are logged as they end, so their earlier steps have negative times.

func (s *Shop) edge(trace, method, path string, status, took int) {
	level := "info"
	if status >= http.StatusInternalServerError {
		level = "error"
	} else if status >= http.StatusBadRequest {
		level = "warn"
	}
	s.log("edge", 0, level, fmt.Sprintf("method=%s path=%s status=%d took=%dms bytes=%d client=203.0.113.%d trace_id=%s",
		method, path, status, took, 180+s.rng.IntN(9000), 1+s.rng.IntN(250), trace))
}

func (s *Shop) json(app string, ms int, level, message, fields string) {
	s.log(app, ms, level, fmt.Sprintf(`{"level":%q,"msg":%q,%s}`, level, message, fields))
}

func (s *Shop) payments(ms int, level, message, fields string) {
	version := goodVersion
	if s.released {
		version = badVersion
	}
	s.log("payments", ms, level, fmt.Sprintf("level=%s msg=%q %s version=%s", level, message, fields, version))
}

func (s *Shop) java(ms int, level, text string) {
	names := map[string]string{"info": "INFO", "warn": "WARN", "error": "ERROR"}
	s.log("inventory", ms, level, fmt.Sprintf("%s [http-exec-%d] %s", names[level], 1+s.rng.IntN(16), text))
}

func (s *Shop) deploy() {
	s.payments(0, "info", "starting after rollout", "previous="+goodVersion+" commit=7c1e9ab")
	s.payments(40, "warn", "setting DB_POOL_SIZE is no longer read, using the default of db.pool.max", "ignored=50 default=5")
	s.payments(310, "info", "listening", "addr=:8080")
}

func (s *Shop) request() {
	trace := fmt.Sprintf("%016x%016x", s.rng.Uint64(), s.rng.Uint64())
	switch kind := s.rng.Float64(); {
	case kind < 0.32:
		s.checkout(trace)
	case kind < 0.44:
		s.signIn(trace)
	case kind < 0.46:
		s.edge(trace, "GET", s.pick("/favicon.png", "/api/v1/offers", "/sitemap.xml"), http.StatusNotFound, s.latency(2))
	default:
		s.browse(trace)
	}
}

func (s *Shop) browse(trace string) {
	sku, took := 1000+s.rng.IntN(400), s.latency(18)
	if s.chance(0.006) {
		s.java(-2, "error", fmt.Sprintf(`StockService - lookup failed sku=%d trace_id=%s
java.lang.NullPointerException: Cannot invoke "Warehouse.region()" because "warehouse" is null
	at shop.inventory.StockService.nearest(StockService.java:88)
	at shop.inventory.StockService.lookup(StockService.java:41)
	at shop.inventory.StockController.get(StockController.java:27)
	at java.base/java.lang.Thread.run(Thread.java:1583)`, sku, trace))
		s.edge(trace, "GET", "/api/products", http.StatusInternalServerError, took)
		return
	}
	s.java(-2, "info", fmt.Sprintf("StockService - stock checked sku=%d available=%d trace_id=%s", sku, s.rng.IntN(90), trace))
	s.edge(trace, "GET", s.pick("/api/products", "/api/products", "/api/search", "/api/cart"), http.StatusOK, took)
}

func (s *Shop) signIn(trace string) {
	fields := fmt.Sprintf(`"user":%d,"method":%q,"trace_id":%q`, 10000+s.rng.IntN(5000), s.pick("password", "passkey", "sso"), trace)
	level, message, status := "info", "signed in", http.StatusOK
	if s.chance(0.1) {
		level, message, status = "warn", "credentials rejected", http.StatusUnauthorized
	}
	s.json("auth", -1, level, message, fields)
	s.edge(trace, "POST", "/api/login", status, s.latency(60))
}

func (s *Shop) checkout(trace string) {
	s.orders += 2
	order := fmt.Sprintf(`"order":%d,"total":%d.%02d,"country":%q,"trace_id":%q`,
		s.orders, 5+s.rng.IntN(240), s.rng.IntN(100), s.pick("US", "US", "DE", "GB", "JP", "BR"), trace)
	charge := fmt.Sprintf("order=%d provider=%s trace_id=%s", s.orders, s.pick("card", "card", "wallet", "bank"), trace)

	// The pool's queue takes a few minutes to build up.
	starved := s.released && s.chance(min(0.85, (s.now.Sub(s.release).Seconds()-5)/200))
	took := s.latency(140)
	if starved {
		took = poolTimeoutMillis + s.latency(15)
	}
	s.json("checkout", -took-6, "info", "order received", order)
	switch {
	case starved:
		s.payments(-took/2, "warn", "waiting for a database connection", fmt.Sprintf("in_use=5 max=5 waiting=%d %s", 8+s.rng.IntN(40), charge))
		s.payments(-4, "error", "charge failed: connection pool exhausted", fmt.Sprintf("took=%dms %s", took, charge))
		s.json("checkout", -2, "error", "payment timed out", `"upstream":"payments",`+order)
		s.edge(trace, "POST", "/api/checkout", http.StatusGatewayTimeout, took+8)
	case s.chance(0.04):
		s.payments(-4, "warn", "charge declined", "reason="+s.pick("insufficient_funds", "expired_card")+" "+charge)
		s.edge(trace, "POST", "/api/checkout", http.StatusPaymentRequired, took+8)
	default:
		s.payments(-4, "info", "charge captured", fmt.Sprintf("took=%dms %s", took, charge))
		s.json("checkout", -2, "info", "order confirmed", order)
		s.edge(trace, "POST", "/api/checkout", http.StatusCreated, took+8)
	}
}

func (s *Shop) background() {
	switch kind := s.rng.Float64(); {
	case kind < 0.004:
		s.log("postgres", 0, "info", fmt.Sprintf("LOG:  checkpoint complete: wrote %d buffers; sync=0.%03d s", 200+s.rng.IntN(3000), s.rng.IntN(200)))
	case kind < 0.02:
		s.log("postgres", 0, "info", fmt.Sprintf("LOG:  duration: %d ms  statement: SELECT * FROM stock WHERE sku = %d", 100+s.latency(80), 1000+s.rng.IntN(400)))
	case kind < 0.03:
		s.java(0, "warn", fmt.Sprintf("PriceCache - refresh was slow took=%dms", s.latency(900)))
	case kind < 0.09:
		s.json("auth", 0, "debug", "sessions swept", fmt.Sprintf(`"expired":%d`, s.rng.IntN(40)))
	}
}
