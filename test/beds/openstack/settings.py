"""The services' configuration files."""

import configparser
import os
import shutil
import sys

# Each with its type in the catalog, and the path of its URL.
SERVICES = {
    "keystone": ("identity", "/v3"),
    "glance": ("image", ""),
    "placement": ("placement", ""),
    "neutron": ("network", ""),
    "cinder": ("block-storage", "/v3"),
    "nova": ("compute", "/v2.1"),
}
DATABASES = [*SERVICES, "nova_api", "nova_cell0"]
ADMIN_PASSWORD = "admin-password"
# So that every listing of more than two things has pages.
PAGE_SIZE = 2
# Nothing here sends heartbeats.
NEVER = 864000


def database_url(directory, name):
    # The cell's is reached through a link, which a test can take away.
    socket = "cell.sock" if name == "nova" else "db.sock"
    return f"mysql+pymysql://root@localhost/{name}?unix_socket={directory}/{socket}&charset=utf8"


def sections_of(directory, urls):
    def database(name):
        return {"connection": database_url(directory, name)}

    admin = {
        "auth_type": "password", "auth_url": urls["keystone"], "username": "admin", "password": ADMIN_PASSWORD,
        "project_name": "admin", "user_domain_id": "default", "project_domain_id": "default",
    }
    common = {
        "oslo_concurrency": {"lock_path": directory / "lock"},
        "keystone_authtoken": {**admin, "www_authenticate_uri": urls["keystone"], "http_connect_timeout": 600},
    }
    # The transport is in memory, so all parts of one service share a process.
    local = {"transport_url": "fake:/", "state_path": directory, "host": "lab", "rpc_response_timeout": 600}
    service_user = {**admin, "send_service_user_token": True}
    keys = {"key_repository": directory / "keys"}
    return {
        "keystone": {
            "DEFAULT": {"transport_url": "fake:/"}, "database": database("keystone"),
            "identity": {"password_hash_rounds": 4},
            "fernet_tokens": keys, "fernet_receipts": keys, "credential": keys,
        },
        "glance-api": {
            **common, "database": database("glance"),
            "DEFAULT": {"transport_url": "fake:/", "enabled_backends": "file:file", "api_limit_max": PAGE_SIZE},
            "glance_store": {"default_backend": "file"}, "paste_deploy": {"flavor": "keystone"},
            **{
                store: {"filesystem_store_datadir": directory / store}
                for store in ["file", "os_glance_staging_store", "os_glance_tasks_store"]
            },
        },
        "placement": {**common, "placement_database": {**database("placement"), "sync_on_startup": True}},
        "neutron": {
            **common, "database": database("neutron"),
            "DEFAULT": {
                **local, "core_plugin": "ml2", "api_paste_config": directory / "etc/neutron-api-paste.ini",
                "agent_down_time": NEVER, "dhcp_agent_notification": False,
                "notify_nova_on_port_status_changes": False, "notify_nova_on_port_data_changes": False,
            },
            "ml2": {"type_drivers": "local", "mechanism_drivers": "openvswitch"},
        },
        "cinder": {
            **common, "database": database("cinder"), "service_user": service_user,
            "DEFAULT": {
                **local, "api_paste_config": directory / "etc/cinder-api-paste.ini", "service_down_time": NEVER,
                "glance_api_servers": urls["glance"], "enabled_backends": "fake", "my_ip": "127.0.0.1",
            },
            "fake": {"volume_driver": "storage.FakeStorage"},
        },
        "nova": {
            **common, "database": database("nova"), "api_database": database("nova_api"),
            "DEFAULT": {
                **local, "my_ip": "127.0.0.1", "compute_driver": "fake.FakeDriver", "vif_plugging_timeout": 0,
                "service_down_time": NEVER, "block_device_allocate_retries_interval": 1,
                "block_device_allocate_retries": 300,
            },
            "api": {"max_limit": PAGE_SIZE}, "vnc": {"enabled": False},
            "wsgi": {"api_paste_config": directory / "etc/api-paste.ini"},
            "placement": admin, "neutron": admin, "cinder": {**admin, "catalog_info": "block-storage::publicURL"},
            "service_user": service_user,
        },
    }


def write(directory, urls):
    etc = directory / "etc"
    for name, sections in sections_of(directory, urls).items():
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_dict(sections)
        with open(etc / f"{name}.conf", "w") as file:
            parser.write(file)
    for source, name in {
        "nova/api-paste.ini": "api-paste.ini",
        "glance/glance-api-paste.ini": "glance-api-paste.ini",
        "neutron/api-paste.ini": "neutron-api-paste.ini",
        "cinder/api-paste.ini": "cinder-api-paste.ini",
    }.items():
        shutil.copy(f"{sys.prefix}/etc/{source}", etc / name)
    os.environ.update({f"OS_{name.upper()}_CONFIG_DIR": str(etc) for name in SERVICES})
    os.environ.update(OS_NEUTRON_CONFIG_FILES="neutron.conf", no_proxy="127.0.0.1")
