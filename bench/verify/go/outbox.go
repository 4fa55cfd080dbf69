package outbox

import (
	"sync"
	"sync/atomic"
	"time"
)

type Outbox struct {
	Delivered atomic.Int32
	Workers   sync.WaitGroup
}

// Send delivers in the background, and closes the channel when it has.
func (o *Outbox) Send() <-chan struct{} {
	done := make(chan struct{})
	o.Workers.Add(1)
	go func() {
		defer o.Workers.Done()
		time.Sleep(15 * time.Millisecond)
		o.Delivered.Add(1)
		close(done)
	}()
	return done
}
