package main

import (
	"io/fs"
	"os"

	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/view"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vslm"
)

// What an administrator sees and does, through govmomi's own client.

func (c *control) vms() (described []map[string]any) {
	all := must(view.NewManager(c.admin.Client).CreateContainerView(ctx, c.admin.ServiceContent.RootFolder, nil, true))
	defer all.Destroy(ctx)
	var vms []mo.VirtualMachine
	check(all.Retrieve(ctx, []string{"VirtualMachine"}, []string{"name", "config", "network", "runtime.powerState"}, &vms))
	for _, vm := range vms {
		devices := object.VirtualDeviceList(vm.Config.Hardware.Device)
		var networks []string
		for _, network := range vm.Network {
			networks = append(networks, c.model.Map().Get(network).(mo.Entity).Entity().Name)
		}
		described = append(described, map[string]any{
			"name":        vm.Name,
			"id":          vm.Self.Value,
			"uuid":        vm.Config.Uuid,
			"powerState":  vm.Runtime.PowerState,
			"cpus":        vm.Config.Hardware.NumCPU,
			"memoryMib":   vm.Config.Hardware.MemoryMB,
			"path":        vm.Config.Files.VmPathName,
			"extraConfig": object.OptionValueList(vm.Config.ExtraConfig).StringMap(),
			"disks":       devices.SelectByType((*types.VirtualDisk)(nil)),
			"networks":    networks,
			"cards":       devices.SelectByType((*types.VirtualEthernetCard)(nil)),
		})
	}
	return described
}

func (c *control) files() (names []string) {
	for _, store := range c.model.Map().All("Datastore") {
		root := os.DirFS(store.(*simulator.Datastore).Info.GetDatastoreInfo().Url)
		check(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				names = append(names, name)
			}
			return err
		}))
	}
	return names
}

func (c *control) expireSessions() {
	var manager mo.SessionManager
	check(c.admin.RetrieveOne(ctx, *c.admin.ServiceContent.SessionManager, nil, &manager))
	for _, session := range manager.SessionList {
		if session.Key != manager.CurrentSession.Key {
			check(c.admin.SessionManager.TerminateSession(ctx, []string{session.Key}))
		}
	}
}

// A clone under the same name in another folder. On a real vCenter it inherits the advanced settings.
func (c *control) copyInto(vm *object.VirtualMachine, folder string) {
	var original mo.VirtualMachine
	check(vm.Properties(ctx, vm.Reference(), []string{"name", "config.extraConfig"}, &original))
	spec := types.VirtualMachineCloneSpec{Config: &types.VirtualMachineConfigSpec{ExtraConfig: original.Config.ExtraConfig}}
	check(must(vm.Clone(ctx, must(c.finder.Folder(ctx, folder)), original.Name, spec)).Wait(ctx))
}

// Attaches a first class disk, as the CSI driver does for a pod's volume.
func (c *control) attachVolume(vm *object.VirtualMachine) {
	store := must(c.finder.Datastore(ctx, "/DC0/datastore/LocalDS_0"))
	task := must(vslm.NewObjectManager(c.admin.Client).CreateDisk(ctx, types.VslmCreateSpec{
		Name:         "pvc",
		CapacityInMB: 1,
		BackingSpec: &types.VslmCreateSpecDiskFileBackingSpec{
			VslmCreateSpecBackingSpec: types.VslmCreateSpecBackingSpec{Datastore: store.Reference()},
		},
	}))
	volume := must(task.WaitForResult(ctx)).Result.(types.VStorageObject)
	devices := must(vm.Device(ctx))
	path := volume.Config.Backing.(*types.BaseConfigInfoDiskFileBackingInfo).FilePath
	disk := devices.CreateDisk(must(devices.FindDiskController("")), store.Reference(), path)
	disk.VDiskId = &volume.Config.Id
	check(vm.AddDevice(ctx, disk))
}

type newVM struct {
	Name, InstanceUUID string
	ExtraConfig        map[string]string
}

// Bare VMs, which take far less time than clones.
func (c *control) add(folderPath string, vms []newVM) {
	folder := must(c.finder.Folder(ctx, folderPath))
	pool := must(c.finder.ResourcePool(ctx, "/DC0/host/DC0_C0/Resources"))
	for _, vm := range vms {
		task := must(folder.CreateVM(ctx, types.VirtualMachineConfigSpec{
			Name:         vm.Name,
			InstanceUuid: vm.InstanceUUID,
			ExtraConfig:  object.OptionValueListFromMap(vm.ExtraConfig),
			Files:        &types.VirtualMachineFileInfo{VmPathName: "[LocalDS_0]"},
		}, pool, nil))
		c.model.Map().Get(task.Reference()).(*simulator.Task).Wait()
	}
}
