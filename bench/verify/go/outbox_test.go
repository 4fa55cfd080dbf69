package outbox

import (
	"testing"
	"time"
)

const patience = 80 * time.Millisecond

func TestDelivers(t *testing.T) {
	outbox := &Outbox{}
	outbox.Send()
	time.Sleep(patience)
	if count := outbox.Delivered.Load(); count != 1 {
		t.Fatalf("delivered %d", count)
	}
}
