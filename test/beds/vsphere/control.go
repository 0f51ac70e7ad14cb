package main

import (
	"encoding/json"
	"net/http"
	"reflect"
	"sync"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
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
	case "copy":
		c.copyInto(vm(), command.To)
	case "attach-volume":
		c.attachVolume(vm())
	case "connection":
		c.model.Map().AtomicUpdate(c.model.Service.Context, vm().Reference(), []types.PropertyChange{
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

// Sees every call first, and may name another object to answer it.
func (c *control) intercept(_ *simulator.Context, call *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.calls = append(c.calls, call.Name)
	now := c.behaviour
	switch body := call.Body.(type) {
	case *types.RetrievePropertiesEx:
		if now.PageSize > 0 {
			body.Options.MaxObjects = now.PageSize
		}
	case *types.CloneVM_Task:
		body.Spec.PowerOn = body.Spec.PowerOn && now.PowerOnFault == ""
		if now.CloneFault != "" {
			return &failingVM{call.This, now.CloneFault}, nil
		}
		if now.HoldClones {
			return &slowTemplate{call.This, c.changed}, nil
		}
	case *types.PowerOnVM_Task:
		if now.PowerOnFault != "" {
			return &failingVM{call.This, now.PowerOnFault}, nil
		}
	}
	return nil, nil
}

type failingVM struct {
	self  types.ManagedObjectReference
	fault string
}

func (vm *failingVM) Reference() types.ManagedObjectReference { return vm.self }

func (vm *failingVM) fail(call *simulator.Context, name string) types.ManagedObjectReference {
	kind, _ := types.TypeFunc()(vm.fault)
	return simulator.CreateTask(vm, name, func(*simulator.Task) (types.AnyType, types.BaseMethodFault) {
		return nil, reflect.New(kind).Interface().(types.BaseMethodFault)
	}).Run(call)
}

func (vm *failingVM) CloneVMTask(call *simulator.Context, _ *types.CloneVM_Task) soap.HasFault {
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: vm.fail(call, "cloneVm")}}
}

func (vm *failingVM) PowerOnVMTask(call *simulator.Context, _ *types.PowerOnVM_Task) soap.HasFault {
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: vm.fail(call, "powerOn")}}
}

type slowTemplate struct {
	self     types.ManagedObjectReference
	released chan struct{}
}

func (t *slowTemplate) Reference() types.ManagedObjectReference { return t.self }

// Shows a running task on the template, and gives it the outcome of the real clone once that is released.
func (t *slowTemplate) CloneVMTask(call *simulator.Context, request *types.CloneVM_Task) soap.HasFault {
	task := simulator.CreateTask(t, "cloneVm", nil)
	task.Info.State = types.TaskInfoStateRunning
	call.Map.Put(task)
	task.Info.Task = task.Self
	go func() {
		<-t.released
		later := &simulator.Context{Context: ctx, Map: call.Map, Session: call.Session}
		template := call.Map.Get(t.self).(*simulator.VirtualMachine)
		var started soap.HasFault
		later.WithLock(template, func() { started = template.CloneVMTask(later, request) })
		real := call.Map.Get(started.(*methods.CloneVM_TaskBody).Res.Returnval).(*simulator.Task)
		real.Wait()
		call.Map.AtomicUpdate(later, task, []types.PropertyChange{{Name: "info", Val: real.Info}})
	}()
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task.Self}}
}
