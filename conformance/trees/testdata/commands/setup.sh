#!/bin/sh
mkdir -m 777 /srv/t
