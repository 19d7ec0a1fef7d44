"""Google's Firestore emulator."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from .loopback import free_port

_JAR = "platform/cloud-firestore-emulator/cloud-firestore-emulator.jar"


def emulator_jar():
    gcloud = shutil.which("gcloud")
    roots = ["/usr/lib/google-cloud-sdk", *([Path(gcloud).resolve().parents[1]] if gcloud else [])]
    candidates = [os.environ.get("EMULATOR_JAR", ""), *(f"{root}/{_JAR}" for root in roots)]
    return next((path for path in candidates if Path(path).is_file()), None)


@contextmanager
def firestore_emulator():
    if not shutil.which("java") or not (jar := emulator_jar()):
        pytest.skip("needs Java and the Firestore emulator (the package google-cloud-cli-firestore-emulator)")
    port = free_port()
    main = "com.google.cloud.datastore.emulator.firestore.CloudFirestore"
    command = ["java", "-Duser.language=en", "-cp", jar, main, "start", "--host=127.0.0.1", f"--port={port}"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.1)
        assert process.poll() is None, "The Firestore emulator did not start."
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
