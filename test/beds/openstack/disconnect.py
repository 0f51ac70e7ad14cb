"""disconnect.py SOCKET DATABASE: ends every connection to one database."""

import contextlib
import sys

import pymysql

cursor = pymysql.connect(user="root", unix_socket=sys.argv[1]).cursor()
cursor.execute("select id from information_schema.processlist where db = %s", [sys.argv[2]])
for connection in cursor.fetchall():
    # It may have ended by itself.
    with contextlib.suppress(pymysql.OperationalError):
        cursor.execute("kill %s", connection)
