package main

import (
	"reflect"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
)

// Sees every call first, and may send it to a double of its VM.
func (c *control) intercept(session *simulator.Context, call *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.calls = append(c.calls, call.Name)
	now := c.behaviour
	divert := func(fault string) {
		call.This = session.Map.Put(&double{fault: fault, released: c.changed}).Reference()
	}
	switch body := call.Body.(type) {
	case *types.RetrievePropertiesEx:
		if now.PageSize > 0 {
			body.Options.MaxObjects = now.PageSize
		}
	case *types.CloneVM_Task:
		body.Spec.PowerOn = body.Spec.PowerOn && now.PowerOnFault == ""
		if now.CloneFault != "" || now.HoldClones {
			divert(now.CloneFault)
		}
	case *types.PowerOnVM_Task:
		if now.PowerOnFault != "" {
			divert(now.PowerOnFault)
		}
	}
	return nil, nil
}

// Fails a task with the fault, or with none holds it until it is released.
type double struct {
	mo.ExtensibleManagedObject
	fault    string
	released chan struct{}
}

func (d *double) fail(call *simulator.Context, vm types.ManagedObjectReference, name string) types.ManagedObjectReference {
	kind, _ := types.TypeFunc()(d.fault)
	return simulator.CreateTask(vm, name, func(*simulator.Task) (types.AnyType, types.BaseMethodFault) {
		return nil, reflect.New(kind).Interface().(types.BaseMethodFault)
	}).Run(call)
}

func (d *double) PowerOnVMTask(call *simulator.Context, request *types.PowerOnVM_Task) soap.HasFault {
	return &methods.PowerOnVM_TaskBody{Res: &types.PowerOnVM_TaskResponse{Returnval: d.fail(call, request.This, "powerOn")}}
}

func (d *double) CloneVMTask(call *simulator.Context, request *types.CloneVM_Task) soap.HasFault {
	var task types.ManagedObjectReference
	if d.fault == "" {
		task = d.hold(call, request)
	} else {
		task = d.fail(call, request.This, "cloneVm")
	}
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: task}}
}

// Shows a running task on the template, and gives it the outcome of the real clone once that is released.
func (d *double) hold(call *simulator.Context, request *types.CloneVM_Task) types.ManagedObjectReference {
	task := simulator.CreateTask(request.This, "cloneVm", nil)
	task.Info.State = types.TaskInfoStateRunning
	call.Map.Put(task)
	go func() {
		<-d.released
		later := &simulator.Context{Context: ctx, Map: call.Map, Session: call.Session}
		template := call.Map.Get(request.This).(*simulator.VirtualMachine)
		var started soap.HasFault
		later.WithLock(template, func() { started = template.CloneVMTask(later, request) })
		clone := call.Map.Get(started.(*methods.CloneVM_TaskBody).Res.Returnval).(*simulator.Task)
		clone.Wait()
		later.WithLock(task, func() { task.Info = clone.Info })
	}()
	return task.Self
}
