// Package chart checks what the real Helm renders from the chart, with no cluster.
package chart
