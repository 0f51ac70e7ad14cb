"""Each function sets up one service's database and returns its WSGI application, in a process of its own."""

import multiprocessing
import sys
import uuid

import settings


def in_child(work):
    """A management command and its service cannot both set up one process's configuration."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
    if child.exitcode:
        sys.exit(child.exitcode)


def manage(main, config, *arguments):
    def run():
        sys.argv[1:] = ["--config-file", str(config), *arguments]
        main()

    in_child(run)


def keystone(directory, urls):
    from keystone.cmd.manage import main

    config = directory / "etc/keystone.conf"
    manage(main, config, "db_sync")
    manage(main, config, "bootstrap", "--bootstrap-password", settings.ADMIN_PASSWORD, "--bootstrap-region-id", "lab")

    from keystone.common.provider_api import ProviderAPIs as apis
    from keystone.wsgi.api import application

    for name, (kind, _) in settings.SERVICES.items():
        service = uuid.uuid4().hex
        apis.catalog_api.create_service(service, {"id": service, "type": kind, "name": name, "enabled": True})
        for interface in ["public", "internal"]:
            endpoint = {"id": uuid.uuid4().hex, "service_id": service, "interface": interface, "enabled": True}
            apis.catalog_api.create_endpoint(endpoint["id"], {**endpoint, "url": urls[name], "region_id": "lab"})
    # The services call each other as admin, and binding a port takes this role.
    apis.assignment_api.add_role_to_user_and_project(
        apis.identity_api.get_user_by_name("admin", "default")["id"],
        apis.resource_api.get_project_by_name("admin", "default")["id"],
        apis.role_api.get_unique_role_by_name("service")["id"],
    )
    return application


def glance(directory, urls):
    from glance.db.sqlalchemy import models

    create_tables(models.BASE.metadata, directory, "glance")
    from glance.wsgi.api import application

    return application


def placement(directory, urls):
    from placement.wsgi.api import application

    return application


def neutron(directory, urls):
    from neutron.db.migration.models import head

    create_tables(head.get_metadata(), directory, "neutron")
    from neutron.wsgi.api import application
    from neutron_lib import context
    from neutron_lib.plugins import directory as plugins

    # A port binds only on a host that has an agent.
    plugins.get_plugin().create_or_update_agent(context.get_admin_context(), {
        "agent_type": "Open vSwitch agent", "binary": "neutron-openvswitch-agent", "host": "lab", "topic": "N/A",
        "configurations": {"bridge_mappings": {}, "tunnel_types": []},
    })
    return application


def cinder(directory, urls):
    from cinder import monkey_patch

    monkey_patch.patch(backend="threading")
    sys.argv[1:] = ["--config-file", str(directory / "etc/cinder.conf")]
    from cinder import objects, service
    from cinder.common.config import CONF
    from cinder.db import migration

    objects.register_all()
    in_child(lambda: (CONF(sys.argv[1:], project="cinder"), migration.db_sync()))
    from cinder.wsgi.api import application

    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(binary="cinder-volume", host="lab@fake", service_name="fake").start()
    return application


def nova(directory, urls):
    def create_cells():
        from nova.cmd import manage as commands
        from nova import config, objects

        config.parse_args(["nova-manage", "--config-file", str(directory / "etc/nova.conf")])
        objects.register_all()
        commands.ApiDbCommands().sync()
        commands.CellV2Commands().map_cell0(settings.database_url(directory, "nova_cell0"))
        commands.DbCommands().sync()
        sys.exit(commands.CellV2Commands().create_cell(name="cell1"))

    in_child(create_cells)
    from nova import monkey_patch

    monkey_patch.patch(backend="threading")
    from nova.wsgi.osapi_compute import application
    from nova import context, objects, service
    from nova.compute import rpcapi

    service.Service.create(binary="nova-conductor", topic="conductor").start()
    service.Service.create(binary="nova-compute", topic=rpcapi.RPC_TOPIC, topic_alt=rpcapi.RPC_TOPIC_ALT).start()
    objects.host_mapping.discover_hosts(context.get_admin_context())
    service.Service.create(binary="nova-scheduler", topic="scheduler").start()
    return application


def create_tables(metadata, directory, database):
    """Straight from the models, which is much quicker than a long chain of migrations."""
    import sqlalchemy

    metadata.create_all(sqlalchemy.create_engine(settings.database_url(directory, database)))
