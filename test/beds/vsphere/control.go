package main

import (
	"encoding/json"
	"net/http"
	"sync"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// How the vCenter behaves until the next `set`.
type behaviour struct {
	// The most objects in one answer, whatever the client asks for.
	PageSize int32
	// Names of faults. They fail the task and not the call, as on a real vCenter.
	CloneFault, PowerOnFault string
	// Clones keep running, with no VM to be seen yet.
	HoldClones bool
}

type control struct {
	model  *simulator.Model
	admin  *govmomi.Client
	finder *find.Finder

	mutex     sync.Mutex
	behaviour behaviour
	changed   chan struct{}
	calls     []string
}

func (c *control) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var command struct {
		Do, Path, To string
		Behaviour    behaviour
		VMs          []newVM
	}
	check(json.NewDecoder(r.Body).Decode(&command))
	vm := func() *object.VirtualMachine { return must(c.finder.VirtualMachine(ctx, command.Path)) }
	var answer any
	switch command.Do {
	case "set":
		c.set(command.Behaviour)
	case "calls":
		c.mutex.Lock()
		answer = append([]string{}, c.calls...)
		c.mutex.Unlock()
	case "vms":
		answer = c.vms()
	case "files":
		answer = c.files()
	case "expire-sessions":
		c.expireSessions()
	case "power-off":
		check(must(vm().PowerOff(ctx)).Wait(ctx))
	case "rename":
		check(must(vm().Rename(ctx, command.To)).Wait(ctx))
	case "move":
		folder := must(c.finder.Folder(ctx, command.To))
		check(must(folder.MoveInto(ctx, []types.ManagedObjectReference{vm().Reference()})).Wait(ctx))
	case "add":
		c.add(command.Path, command.VMs)
	case "copy":
		c.copyInto(vm(), command.To)
	case "attach-volume":
		c.attachVolume(vm())
	case "connection":
		registry := c.model.Map()
		registry.AtomicUpdate(&simulator.Context{Map: registry}, registry.Get(vm().Reference()), []types.PropertyChange{
			{Name: "runtime.connectionState", Val: types.VirtualMachineConnectionState(command.To)},
		})
	default:
		http.Error(w, "unknown command", http.StatusBadRequest)
		return
	}
	check(json.NewEncoder(w).Encode(answer))
}

func (c *control) set(next behaviour) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.changed != nil {
		close(c.changed)
	}
	c.behaviour, c.changed, c.calls = next, make(chan struct{}), nil
}
