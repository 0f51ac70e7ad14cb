"""A Cinder backend that keeps no data. Cinder's own records, quotas and attachments stay real."""

from cinder.volume import driver


class FakeStorage(driver.BaseVD):
    def get_volume_stats(self, refresh=False):
        return {
            "volume_backend_name": "fake", "vendor_name": "none", "driver_version": "1", "storage_protocol": "iSCSI",
            "total_capacity_gb": 1000, "free_capacity_gb": 1000, "reserved_percentage": 0,
        }

    def clone_image(self, context, volume, image_location, image_meta, image_service):
        return None, True

    def initialize_connection(self, volume, connector):
        return {"driver_volume_type": "iscsi", "data": {}}

    def do_nothing(self, *args, **kwargs):
        return None

    check_for_setup_error = create_volume = delete_volume = do_nothing
    create_export = ensure_export = remove_export = terminate_connection = do_nothing
