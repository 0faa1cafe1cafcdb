package http1

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func readingBody(w http.ResponseWriter, r *http.Request) {
	if _, err := io.ReadAll(r.Body); err != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
}

// answerOn reads one response. It returns the status, and adds ", close" if the connection is not to be used again.
func answerOn(client net.Conn) string {
	response, err := http.ReadResponse(bufio.NewReader(client), nil)
	if err != nil {
		return "none"
	}
	defer response.Body.Close()
	if response.Close {
		return response.Status + ", close"
	}
	return response.Status
}

func expectAnswer(t *testing.T, client net.Conn, want string) {
	t.Helper()
	if got := answerOn(client); got != want {
		t.Errorf("the answer is %q, want %q", got, want)
	}
}

// timeToClose reads a connection until the server closes it, and returns how long that took.
func timeToClose(client net.Conn) time.Duration {
	began := time.Now()
	_, _ = io.Copy(io.Discard, client)
	return time.Since(began)
}

func TestAClientThatStallsIsCutOff(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		s := serve(readingBody)
		if took := timeToClose(s.dial("")); took != readTimeout {
			t.Errorf("a silent connection is closed after %v", took)
		}
		for next, want := range map[string]time.Duration{"": idleTimeout, "\r\n": idleTimeout, "GET / HTTP/1.1\r\n": readTimeout} {
			client := s.dial(request("POST /", sized(3)))
			expectAnswer(t, client, "200 OK")
			send(client, next)
			if took := timeToClose(client); took != want {
				t.Errorf("after %q, the connection is closed in %v, want %v", next, took, want)
			}
		}
	})
}

func TestTheReadTimeoutCoversAWholeRequestFromItsFirstBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		client := serve(readingBody).dial(get)
		expectAnswer(t, client, "200 OK")
		time.Sleep(idleTimeout - time.Second)
		began := time.Now()
		for _, piece := range []string{"POST / HTTP/1.1\r\n", "Host: a\r\nContent-Length: 9\r\n\r\n", "b"} {
			send(client, piece)
			time.Sleep(3 * time.Second)
		}
		expectAnswer(t, client, "400 Bad Request, close")
		if took := time.Since(began); took != readTimeout {
			t.Errorf("the answer came after %v", took)
		}
	})
}

func TestARequestIsCanceledWhenItsClientGoes(t *testing.T) {
	waits := map[string]func(*http.Request){
		"Done": func(r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			<-r.Context().Done()
		},
		"a context that was derived before the body was read": func(r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			_, _ = io.ReadAll(r.Body)
			<-ctx.Done()
		},
		"Err": func(r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			for r.Context().Err() == nil {
				time.Sleep(time.Second)
			}
		},
	}
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		for name, wait := range waits {
			for _, sent := range []string{get, request("POST /", sized(3)), request("POST /", inOneChunk(3))} {
				ended := make(chan error, 1)
				client := serve(func(_ http.ResponseWriter, r *http.Request) {
					wait(r)
					ended <- r.Context().Err()
				}).dial(sent)
				time.Sleep(2 * idleTimeout)
				if len(ended) > 0 {
					t.Errorf("with %s, %q was canceled while its client was there", name, sent)
				}
				_ = client.Close()
				time.Sleep(2 * time.Second)
				if len(ended) == 0 || !errors.Is(<-ended, context.Canceled) {
					t.Fatalf("with %s, %q was not canceled", name, sent)
				}
			}
		}
	})
}

func TestAWatchedConnectionKeepsItsNextRequests(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		client := serve(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
				w.WriteHeader(http.StatusServiceUnavailable)
			case <-time.After(time.Second):
			}
		}).dial(get)
		send(client, get) // while the first is waiting
		expectAnswer(t, client, "200 OK")
		expectAnswer(t, client, "200 OK")
		send(client, get)
		expectAnswer(t, client, "200 OK")
	})
}

func TestNoReadDeadlineCancelsALaterRequestOfAConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		client := serve(func(w http.ResponseWriter, r *http.Request) {
			select {
			case <-r.Context().Done():
				w.WriteHeader(http.StatusServiceUnavailable)
			case <-time.After(2 * idleTimeout):
			}
		}).dial("")
		for range 2 {
			send(client, get)
			expectAnswer(t, client, "200 OK")
		}
	})
}

func TestAContextEndsWithItsHandler(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		contexts := make(chan context.Context, 1)
		expectAnswer(t, serve(func(_ http.ResponseWriter, r *http.Request) { contexts <- r.Context() }).dial(get), "200 OK")
		ctx := <-contexts
		if !errors.Is(ctx.Err(), context.Canceled) {
			t.Fatal("it has not ended")
		}
		<-ctx.Done()
	})
}

func TestABodyIsAskedForOnlyWhenItIsRead(t *testing.T) {
	const head = "POST / HTTP/1.1\r\nHost: a\r\n" + expects + "Content-Length: 1\r\n\r\n"
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		client := serve(readingBody).dial(head)
		expectAnswer(t, client, "100 Continue")
		send(client, "b")
		expectAnswer(t, client, "200 OK")
		expectAnswer(t, serve(http.NotFound).dial(head), "404 Not Found, close")
	})
}

func TestAnAnswerSaysWhetherItsConnectionIsKept(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		s := serve(new(outcome).ServeHTTP)
		for sent, want := range map[string]string{
			"GET / HTTP/1.0\r\n\r\n":                           "200 OK, close",
			"GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n": "200 OK",
			request("GET /", "Connection: close\r\n\r\n"):      "200 OK, close",
			request("GET /close", "\r\n"):                      "200 OK, close",
			request("POST /", sized(101)):                      "413 Request Entity Too Large, close",
			request("POST /ignore", sized(1<<20)):              "200 OK, close",
		} {
			expectAnswer(t, s.dial(sent), want)
		}
	})
}

func TestAClientThatIsStillSendingHasTimeToReadItsAnswer(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		s := serve(http.NotFound)
		for _, sent := range []string{request("POST /", sized(1<<20)), request("GET /", "A: "+strings.Repeat("b", 2*maxHeaderBytes))} {
			if took := timeToClose(s.dial(sent)); took != lingerTime {
				t.Errorf("%.20q is closed after %v", sent, took)
			}
		}
	})
}

func TestShutdownFinishesRequestsAndClosesIdleConnections(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		s := serve(func(_ http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				time.Sleep(time.Minute)
			}
		})
		idle := s.dial(get)
		expectAnswer(t, idle, "200 OK")
		busy := s.dial(request("GET /slow", "\r\n"))
		stopped := make(chan error, 1)
		go func() { stopped <- s.Shutdown(t.Context()) }()
		if took := timeToClose(idle); took != 0 {
			t.Errorf("the idle connection is closed after %v", took)
		}
		<-s.closed
		time.Sleep(time.Minute - time.Second)
		if len(stopped) > 0 {
			t.Error("Shutdown did not wait")
		}
		expectAnswer(t, busy, "200 OK, close")
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

func TestShutdownClosesAConnectionWhoseAnswerWasBeingSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, newOurs(http.HandlerFunc(readingBody)))
		client := s.dial(get)
		go func() { _ = s.Shutdown(t.Context()) }()
		synctest.Wait()
		expectAnswer(t, client, "200 OK")
		if took := timeToClose(client); took != 0 {
			t.Errorf("the connection is closed after %v", took)
		}
	})
}

func TestCloseEndsTheRequestsThatShutdownGaveUpOn(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		canceled := make(chan struct{})
		s := serve(func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			close(canceled)
		})
		client := s.dial(get)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := s.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("Shutdown returned %v", err)
		}
		if err := s.Close(); err != nil {
			t.Error(err)
		}
		<-canceled
		expectAnswer(t, client, "none")
	})
}

func TestAFailureToAcceptDoesNotEndTheServer(t *testing.T) {
	onBoth(t, func(t *testing.T, serve func(http.HandlerFunc) *site) {
		s := serve(readingBody)
		s.arrivals <- nil
		expectAnswer(t, s.dial(get), "200 OK")
	})
}

func TestARequestThatNeverWaitsIsNotWatched(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := start(t, newOurs(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx := r.Context().(*requestContext)
			if ctx.Err() != nil || ctx.Value("key") != nil || ctx.watchEnded != nil {
				w.WriteHeader(http.StatusInternalServerError)
			}
		})))
		expectAnswer(t, s.dial(get), "200 OK")
	})
}
