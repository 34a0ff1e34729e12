"""Starts Spark on this machine, with workers that find the checkout's package and library."""

import os
import sys
from pathlib import Path
from typing import Any

from .paths import ROOT


def start_spark(master: str, folder: Path, settings: dict[str, str]) -> Any:
    # Only this suite needs PySpark, which is large.
    import pyspark
    from pyspark.sql import SparkSession

    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ.setdefault("SPARK_HOME", str(Path(pyspark.__file__).parent))
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    path = f"{ROOT}/tools/python/src:{os.environ.get('PYTHONPATH', '')}"
    defaults = {
        "spark.executorEnv.PYTHONPATH": path,
        "spark.sql.warehouse.dir": str(folder),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "error",
    }
    return SparkSession.builder.master(master).config(map=defaults | settings).getOrCreate()
