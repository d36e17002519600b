#!/bin/sh
echo working
echo "changed=$1 comment=\"it is $1\""
